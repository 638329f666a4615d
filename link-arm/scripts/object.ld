/* The order of the sections in an object that is made of others. The rest are orphans, which follow their kind. */
SECTIONS {
    .interp 0 : { *(.interp) }
    .note.gnu.build-id 0 : { *(.note.gnu.build-id) }
    .init 0 : { KEEP(*(SORT_NONE(.init))) }
    .text 0 : { *(.text) }
    .fini 0 : { KEEP(*(SORT_NONE(.fini))) }
    .rodata 0 : { *(.rodata) }
    .rodata1 0 : { *(.rodata1) }
    .ARM.extab 0 : { *(.ARM.extab) }
    .ARM.exidx 0 : { *(.ARM.exidx) }
    .eh_frame 0 : { KEEP(*(.eh_frame)) }
    .gcc_except_table 0 : { *(.gcc_except_table) }
    .tdata 0 : { *(.tdata) }
    .tbss 0 : { *(.tbss) }
    .preinit_array 0 : { KEEP(*(.preinit_array)) }
    .data 0 : { *(.data) }
    .data1 0 : { *(.data1) }
    .persistent 0 : { *(.persistent) }
    .bss 0 : { *(.bss) *(COMMON) }
    .noinit 0 (NOLOAD) : { *(.noinit) }
}
