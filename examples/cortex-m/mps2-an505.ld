/* Arm's MPS2 board with a Cortex-M33, at the addresses of its secure state. */

MEMORY
{
    FLASH (rx) : ORIGIN = 0x10000000, LENGTH = 4M
    RAM (rwx)  : ORIGIN = 0x38000000, LENGTH = 2M
}

INCLUDE sections.ld
