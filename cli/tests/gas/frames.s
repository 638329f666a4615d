@ Call frame information in both of its sections, and ARM's unwind tables.
    .syntax unified
    .thumb
    .cfi_sections .debug_frame, .eh_frame
    .type outer, %function
outer:
    .fnstart
    .cfi_startproc
    push {r4-r7, lr}
    .save {r4-r7, lr}
    .cfi_adjust_cfa_offset 20
    .cfi_rel_offset r4, 0
    .cfi_offset lr, -4
    vpush {d8-d9}
    .vsave {d8-d9}
    .cfi_offset d8, -36
    .cfi_offset 80, 8
    add r7, sp, #8
    .setfp r7, sp, #8
    .cfi_def_cfa r7, 28
    .cfi_remember_state
    .space 200
    .cfi_restore r4, 264
    .cfi_undefined r5
    .cfi_same_value r6
    .cfi_register lr, r3
    .space 600
    .cfi_restore_state
    .cfi_val_offset r9, -8
    .cfi_escape 0x10, 0x08, 0x01, 0x30
    sub sp, #0x400
    .pad #0x400
    .cfi_def_cfa_register sp
    .cfi_endproc
    .personality __gxx_personality_v0
    .handlerdata
    .word 7
    .fnend
    .size outer, . - outer

    .section .text.handler, "ax"
handler:
    .fnstart
    .cfi_startproc simple
    .cfi_signal_frame
    .cfi_def_cfa sp, 32
    .cfi_return_column 15
    bx lr
    .cfi_endproc
    .cantunwind
    .fnend
leaf:
    .fnstart
    .cfi_startproc
    .save {r0, r4, r6, r11}
    .pad #8
    .unwind_raw 4, 0xb1, 0x01
    b leaf
    .cfi_endproc
    .fnend
