@ wes: -a thumb2
@ The non-secure half. It knows `greet` from the import library that the secure link writes.

    .syntax unified
    .cpu cortex-m33
    .thumb

    .section .vectors, "a"
    .word __stack_top, start

    .text
    .global start
    .type start, %function
start:
    push {r4, lr}
    bl greet
    pop {r4, pc}
