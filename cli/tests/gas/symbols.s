@ Each way to define a symbol, and each kind of relocation against one.
    .syntax unified
    .thumb
    .file "symbols.c"
    .ident "a test"
    .global exported, constant, "with space"
    .weak yielding, wanted
    .protected exported
    .internal yielding
    .equ constant, 0x1234
    .comm shared, 10
    .comm aligned, 3, 32
    .lcomm private, 6
    .local kept
    .comm kept, 5, 4
    .weakref alias, never_defined

    .type exported, %function
exported:
    bl yielding
    bl exported
    bl external(PLT)
    b external
    beq external + 8
    b.n external
    bne.n external
    bl far
    bl plain_far
    bl 0x08001234
    movw r0, #:lower16:datum + 4
    movt r0, #:upper16:datum - 4
    movw r1, #:lower16:(datum - (1f + 4))
    movt r1, #:upper16:(datum - (1f + 4))
1:  add r1, pc
    movs r2, #:upper8_15:datum
    adds r2, #:lower0_7:datum + 7
    ldr r3, =wanted
    ldr r3, =.Lsecond + 1
    .size exported, . - exported
    .thumb_func
yielding:
    bx lr
    .thumb_func
untyped:
    b untyped
    .set same, exported
    .thumb_set thumb_same, yielding
    .balign 4
    .word untyped - ., exported - ., datum - ., alias, shared, private, kept, .text
    .word datum(GOT), datum(GOTOFF), external(target1), external + 4(TARGET2)
    .word _GLOBAL_OFFSET_TABLE_ - (1b + 4)
    .rel31 1, external
    .reloc ., R_ARM_NONE, external

    .section .far, "ax", %progbits
    .type far, %function
far: nop
plain_far: nop

    .section .rodata.str1.1, "aMS", %progbits, 1
    .asciz "first"
.Lsecond:
    .asciz "second"

    .data
    .byte external, 0
    .hword external + 2
datum:
"with space":
    .word .Lsecond, untyped, plain_far + 2
    .bss
    .space 3
