/* Arm's MPS2 board with a Cortex-M4. */

MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rwx)  : ORIGIN = 0x20000000, LENGTH = 4M
}

INCLUDE sections.ld
