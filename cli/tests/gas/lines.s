@ A line table with views that only layout can tell.
    .syntax unified
    .thumb
    .file 0 "/build" "src/main.c"
    .file 1 "src/main.c"
    .file 2 "/usr/include" "sys/types.h"
    .loc 1 10 3 view -0
    .loc 1 11 0 prologue_end view .LVU1
    movs r0, #1
    .loc 2 500 7 is_stmt 0 discriminator 200
    .loc 2 499 view .LVU2
    .balign 2
    .loc 1 12 is_stmt 1 view .LVU3
    .balign 16
    .loc 1 13 basic_block view .LVU4
    .loc 1 14 epilogue_begin view -0
    beq 1f
    .space 700
1:  .loc 1 2 isa 1
    bx lr
    .section .text.cold, "ax"
    .loc 1 90
    nop
    .section .debug_loclists
    .uleb128 .LVU1, .LVU2, .LVU3, .LVU4, 1b - .text
