/* The layout of a program that names no script: code from 0x8000, and its variables a page further on. Start-up code
   that was written for GNU ld finds the same symbols at the same addresses. */
ENTRY(_start)

SECTIONS {
    . = SEGMENT_START("text-segment", 0x8000);
    PROVIDE(__executable_start = .);
    .note.gnu.build-id : { *(.note.gnu.build-id) }

    /* A C library may look for relocations of indirect functions. There are none. */
    .rel.dyn : { PROVIDE_HIDDEN(__rel_iplt_start = .); *(.rel.iplt) PROVIDE_HIDDEN(__rel_iplt_end = .); }

    /* Code. Compilers mark what runs rarely or often, and each kind stays together. */
    .init : { KEEP(*(SORT_NONE(.init))) }
    .iplt : { *(.iplt) }
    .text : {
        *(.text.unlikely .text.unlikely.* .text.*_unlikely)
        *(.text.exit .text.exit.*)
        *(.text.startup .text.startup.*)
        *(.text.hot .text.hot.*)
        *(SORT_BY_NAME(.text.sorted.*))
        *(.text .text.* .stub .gnu.linkonce.t.*)
        *(.glue_7 .glue_7t .vfp11_veneer .v4_bx)
    }
    .fini : { KEEP(*(SORT_NONE(.fini))) }
    PROVIDE(etext = .);
    PROVIDE(_etext = .);
    PROVIDE(__etext = .);

    /* Constants, and the tables for exceptions. */
    .rodata : { *(.rodata .rodata.* .gnu.linkonce.r.*) }
    .ARM.extab : { *(.ARM.extab* .gnu.linkonce.armextab.*) }
    .ARM.exidx : {
        PROVIDE_HIDDEN(__exidx_start = .);
        *(.ARM.exidx* .gnu.linkonce.armexidx.*)
        PROVIDE_HIDDEN(__exidx_end = .);
    }
    .eh_frame : ONLY_IF_RO { KEEP(*(.eh_frame)) *(.eh_frame.*) }
    .gcc_except_table : ONLY_IF_RO { *(.gcc_except_table .gcc_except_table.*) }

    /* Variables with contents. */
    . = ALIGN(CONSTANT(MAXPAGESIZE)) + . % CONSTANT(MAXPAGESIZE);
    .eh_frame : ONLY_IF_RW { KEEP(*(.eh_frame)) *(.eh_frame.*) }
    .gcc_except_table : ONLY_IF_RW { *(.gcc_except_table .gcc_except_table.*) }
    .tdata : { PROVIDE_HIDDEN(__tdata_start = .); *(.tdata .tdata.* .gnu.linkonce.td.*) }
    .tbss : { *(.tbss .tbss.* .gnu.linkonce.tb.*) }
    .preinit_array : {
        PROVIDE_HIDDEN(__preinit_array_start = .);
        KEEP(*(.preinit_array))
        PROVIDE_HIDDEN(__preinit_array_end = .);
    }
    /* The ends of the older lists `.ctors` and `.dtors` come from crtbegin.o and crtend.o, and are no functions. */
    .init_array : {
        PROVIDE_HIDDEN(__init_array_start = .);
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) SORT_BY_INIT_PRIORITY(.ctors.*)))
        KEEP(*(.init_array EXCLUDE_FILE(*crtbegin*.o *crtend*.o) .ctors))
        PROVIDE_HIDDEN(__init_array_end = .);
    }
    .fini_array : {
        PROVIDE_HIDDEN(__fini_array_start = .);
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) SORT_BY_INIT_PRIORITY(.dtors.*)))
        KEEP(*(.fini_array EXCLUDE_FILE(*crtbegin*.o *crtend*.o) .dtors))
        PROVIDE_HIDDEN(__fini_array_end = .);
    }
    .ctors : { KEEP(*crtbegin*.o(.ctors)) KEEP(*(.ctors)) }
    .dtors : { KEEP(*crtbegin*.o(.dtors)) KEEP(*(.dtors)) }
    .jcr : { KEEP(*(.jcr)) }
    .data.rel.ro : { *(.data.rel.ro.local*) *(.data.rel.ro .data.rel.ro.*) }
    .got : { *(.got.plt) *(.igot.plt) *(.got) }
    .data : { __data_start = .; *(.data .data.* .gnu.linkonce.d.*) }
    _edata = .;
    PROVIDE(edata = .);
    .persistent : {
        . = ALIGN(4);
        PROVIDE(__persistent_start = .);
        *(.persistent .persistent.*)
        . = ALIGN(4);
        PROVIDE(__persistent_end = .);
    }

    /* Variables without contents. The assignment to `.` lets orphans with contents come before the symbols. */
    . = .;
    __bss_start = .;
    __bss_start__ = .;
    .bss : { *(.bss .bss.* .gnu.linkonce.b.*) *(COMMON) . = ALIGN(4); }
    __bss_end__ = .;
    _bss_end__ = .;
    .noinit (NOLOAD) : {
        . = ALIGN(4);
        PROVIDE(__noinit_start = .);
        *(.noinit .noinit.*)
        . = ALIGN(4);
        PROVIDE(__noinit_end = .);
    }

    /* The heap starts here, and the stack grows down to meet it. */
    . = ALIGN(SEGMENT_START("ldata-segment", ALIGN(4)), 4);
    _end = .;
    __end__ = .;
    PROVIDE(end = .);
    .stack 0x80000 : { _stack = .; *(.stack) }

    /* A debugger expects each of these in one piece. */
    .debug_line 0 : { *(.debug_line .debug_line.* .debug_line_end) }
}
