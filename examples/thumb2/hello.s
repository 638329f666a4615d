@ wes: -a thumb2
@ Prints a line through the debugger, on any Cortex-M whose flash starts at 0.

    .syntax unified
    .cpu cortex-m0
    .thumb

    .equ STACK_TOP, 0x20004000
    .equ SYS_WRITE0, 0x04
    .equ SYS_EXIT, 0x18
    .equ APPLICATION_EXIT, 0x20026

    .macro semihost operation, argument
    movs r0, #\operation
    ldr r1, =\argument
    bkpt 0xab
    .endm

vectors:
    .word STACK_TOP
    .word reset

    .global reset
    .type reset, %function
reset:
    semihost SYS_WRITE0, greeting
    semihost SYS_EXIT, APPLICATION_EXIT
    b .
    .size reset, . - reset
    .ltorg

greeting:
    .asciz "Hello from Thumb\n"
