; Puts the CPU in the state that K816's `main` expects: native mode, with 8-bit registers.

        .import main

        .segment "CODE"
reset:  clc
        xce
        jmp main

        .segment "VECTORS"
        .word reset
        .word 0
