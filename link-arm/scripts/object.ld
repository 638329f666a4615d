/* The order of the sections in an object that is made of others. The rest are orphans, which follow their kind. */
SECTIONS {
    .init 0 : { KEEP(*(SORT_NONE(.init))) }
    .text 0 : { *(.text) }
    .fini 0 : { KEEP(*(SORT_NONE(.fini))) }
    .rodata 0 : { *(.rodata) }
    .ARM.extab 0 : { *(.ARM.extab) }
    .ARM.exidx 0 : { *(.ARM.exidx) }
    .tdata 0 : { *(.tdata) }
    .tbss 0 : { *(.tbss) }
    .preinit_array 0 : { KEEP(*(.preinit_array)) }
    .data 0 : { *(.data) }
    .persistent 0 : { *(.persistent) }
    .bss 0 : { *(.bss) *(COMMON) }
    .noinit 0 (NOLOAD) : { *(.noinit) }
}
