/* The non-secure half of Arm's MPS2 AN505 board. */

ENTRY(start)

MEMORY
{
    OPEN (rwx) : ORIGIN = 0x00200000, LENGTH = 2M
}

SECTIONS
{
    .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.*) } > OPEN
}

__stack_top = ORIGIN(OPEN) + LENGTH(OPEN);
