; wes: -a 65816
; Enters native mode, and copies a page from bank $01 to bank $7e.

.p816
.smart
.org $8000

SOURCE = $018000
TARGET = $7e2000

.proc reset
        clc
        xce
        rep #$30                ; .smart: from here on, immediates have 16 bits
        ldx #.loword(SOURCE)
        ldy #.loword(TARGET)
        lda #$100 - 1
        mvn #^SOURCE, #^TARGET
        sep #$20
        lda #1
        sta TARGET + $100
:       bra :-
.endproc
