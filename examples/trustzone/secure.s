@ wes: -a thumb2
@ The secure half, for Arm's MPS2 AN505 board. It gives away the upper half of the code memory, and calls the program there.

    .syntax unified
    .cpu cortex-m33
    .thumb

    .equ SAU_CTRL, 0xe000edd0       @ the core's own map of secure memory
    .equ SAU_RNR, 0xe000edd8
    .equ SAU_ENABLE, 1
    .equ SAU_CALLABLE, 2
    .equ NSCCFG, 0x50080014         @ lets secure code memory hold gateways
    .equ MPC, 0x58007000            @ the board's guard of the code memory
    .equ MPC_LAST_INDEX, 0x10
    .equ MPC_INDEX, 0x18
    .equ MPC_BLOCKS, 0x1c           @ a bit for each block; writing steps the index
    .equ SYS_WRITE0, 4
    .equ SYS_EXIT, 0x18
    .equ APPLICATION_EXIT, 0x20026

    .section .vectors, "a"
    .word __stack_top, reset

    .text
    .global reset
    .type reset, %function
reset:
    ldr r0, =MPC
    ldr r1, [r0, #MPC_LAST_INDEX]
    adds r1, #1
    lsrs r1, #1
    str r1, [r0, #MPC_INDEX]
    mov r2, #-1
1:  str r2, [r0, #MPC_BLOCKS]
    subs r1, #1
    bne 1b

    ldr r0, =NSCCFG
    movs r1, #1
    str r1, [r0]

    ldr r0, =SAU_RNR                @ each region has a number, a first address and a last one
    movs r1, #0
    ldr r2, =__open_start
    ldr r3, =__open_end - 32 + SAU_ENABLE
    stm r0, {r1-r3}
    movs r1, #1
    ldr r2, =__gateways_start
    ldr r3, =__gateways_end - 32 + SAU_CALLABLE + SAU_ENABLE
    stm r0, {r1-r3}
    ldr r0, =SAU_CTRL
    movs r1, #SAU_ENABLE
    str r1, [r0]
    dsb
    isb

    ldr r0, =__open_start           @ the other program's stack and entry
    ldm r0, {r0, r1}
    msr msp_ns, r0
    bic r1, #1                      @ an even address is a non-secure one
    blxns r1

    ldr r0, =goodbye
    bl print
    movs r0, #SYS_EXIT
    ldr r1, =APPLICATION_EXIT
    bkpt 0xab

    .type print, %function
print:
    mov r1, r0
    movs r0, #SYS_WRITE0
    bkpt 0xab
    bx lr

@ A function with a second name that starts with __acle_se_ gets a gateway, which takes over the first name.
    .global greet, __acle_se_greet
    .type greet, %function
    .type __acle_se_greet, %function
greet:
__acle_se_greet:
    push {r4, lr}
    ldr r0, =greeting
    bl print
    pop {r4, lr}
    movs r0, #0                     @ the caller must learn no secure address
    movs r1, #0
    bxns lr

    .section .rodata
greeting:
    .asciz "Called from the non-secure side\n"
goodbye:
    .asciz "Back on the secure side\n"
