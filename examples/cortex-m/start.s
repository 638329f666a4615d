@ wes: -a thumb2
@ Start-up code for any Cortex-M. It prepares memory, calls `main`, and hands its result to the debugger.

    .syntax unified
    .arch armv6-m                   @ what every core has
    .thumb

    .equ CPACR, 0xe000ed88          @ grants access to the floating-point unit
    .equ SYS_EXIT_EXTENDED, 0x20
    .equ APPLICATION_EXIT, 0x20026

    .section .vectors, "a"
    .word __stack_top
    .word reset
    .rept 14
    .word fault
    .endr

    .text
    .global reset, _exit
    .type reset, %function
reset:
    ldr r0, =CPACR                  @ a core without the unit ignores this
    ldr r1, =0xf << 20
    str r1, [r0]
    dsb
    isb

    ldr r0, =__data_start
    ldr r1, =__data_end
    ldr r2, =__data_source
    b 2f
1:  ldmia r2!, {r3}
    stmia r0!, {r3}
2:  cmp r0, r1
    blo 1b

    ldr r0, =__bss_start
    ldr r1, =__bss_end
    movs r3, #0
    b 2f
1:  stmia r0!, {r3}
2:  cmp r0, r1
    blo 1b

    ldr r4, =__init_array_start     @ constructors
    ldr r5, =__init_array_end
    b 2f
1:  ldmia r4!, {r0}
    blx r0
2:  cmp r4, r5
    blo 1b

    bl main

    .type _exit, %function
_exit:
    movs r1, r0
    ldr r0, =APPLICATION_EXIT
    push {r0, r1}
    mov r1, sp
    movs r0, #SYS_EXIT_EXTENDED
    bkpt 0xab
    b .

    .type fault, %function
fault:
    movs r0, #99
    b _exit
