@ Instructions that come from macros and repeats, for the line table of -g.
    .syntax unified
    .thumb
    .macro twice instruction:vararg
    \instruction
    \instruction
    .endm
    .global start
    .type start, %function
start:
    movs r0, #0; movs r1, #1
    twice adds r0, r1
    .rept 2
    nop
    twice wfi
    .endr
    .irp register, r2, r3
    mov \register, r0
    .endr
    .size start, . - start
# 40 "include/other.h" 1
    bx lr
    .section .text.more, "ax"
    b start
