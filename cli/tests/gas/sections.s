@ Flags, groups, the section stack and subsections.
    .syntax unified
    .thumb
    .text 2
last: b first
    .text
first: b last
    ldr r0, =0x12345678
    .subsection 1
    .balign 8
middle: beq last
    .word middle
    .previous
    .space 300
    .pushsection .data, 1
    .byte 2
    .pushsection .rodata.table
    .word last - first
    .popsection
    .byte 3
    .popsection
    bx lr
    .data
    .byte 1

    .section .text.inline, "axG", %progbits, inline, comdat
    .weak inline
inline: bl first
    .section .rodata.inline, "a?"
    .word inline
    .section .notes, "G", %note, nameless
    .section .twice, "a", %progbits, unique, 1
    .byte 1
    .section .twice, "a", %progbits, unique, 2
    .byte 2
    .section .ordered, "ao", %progbits, inline
    .word 0
    .section .kept, "awR", %nobits
    .zero 9
    .section .init_array.00100, "aw"
    .word first
    .section "odd name", "0x6"
    nop
    .balign 256
    nop
