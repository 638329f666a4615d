/* The secure half of Arm's MPS2 AN505 board. OPEN is the memory that it gives away. */

ENTRY(reset)

MEMORY
{
    FLASH (rx)    : ORIGIN = 0x10000000, LENGTH = 1M
    GATEWAYS (rx) : ORIGIN = 0x10100000, LENGTH = 4K
    RAM (rwx)     : ORIGIN = 0x38000000, LENGTH = 2M
    OPEN          : ORIGIN = 0x00200000, LENGTH = 2M
}

SECTIONS
{
    .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.*) } > FLASH
    .gnu.sgstubs : { *(.gnu.sgstubs*) } > GATEWAYS
}

__stack_top = ORIGIN(RAM) + LENGTH(RAM);
__gateways_start = ORIGIN(GATEWAYS);
__gateways_end = ORIGIN(GATEWAYS) + LENGTH(GATEWAYS);
__open_start = ORIGIN(OPEN);
__open_end = ORIGIN(OPEN) + LENGTH(OPEN);
