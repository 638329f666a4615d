@ wes: -a thumb2
@ Prints through semihosting, from a function that runs in RAM. The linker adds the veneer that reaches it.

    .syntax unified
    .arch armv6-m
    .thumb

    .equ SYS_WRITE0, 4

    .text
    .global main
    .type main, %function
main:
    push {r4, lr}
    ldr r0, =greeting
    bl print
    movs r0, #0
    pop {r4, pc}

    .section .ramfunc, "ax"
    .type print, %function
print:
    movs r1, r0
    movs r0, #SYS_WRITE0
    bkpt 0xab
    bx lr

    .data
greeting:
    .asciz "Hello from RAM\n"
