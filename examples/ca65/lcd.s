; wes: -a 65c02 -x ca65
; An HD44780 display on a 65C22: data on port B, and E, RW and RS on the top three bits of port A.

.export lcd_start, lcd_print
.exportzp lcd_text

.struct Via
  .org $6000
  port_b      .byte
  port_a      .byte
  direction_b .byte
  direction_a .byte
.endstruct

E  = %10000000
RW = %01000000
RS = %00100000

.zeropage
lcd_text: .res 2

.code
.proc lcd_start
        lda #E | RW | RS
        sta Via::direction_a
        ldy #0
        ldx #0
@next:  lda commands,y
        jsr send
        iny
        cpy #count
        bne @next
        rts

; Eight bits and two lines; display on; move right after each character; clear.
commands: .byte %00111000, %00001100, %00000110, %00000001
count = .sizeof(commands)
.endproc

; Prints the text that lcd_text points to, up to a zero.
.proc lcd_print
        ldy #0
        ldx #RS
@next:  lda (lcd_text),y
        beq @done
        jsr send
        iny
        bne @next
@done:  rts
.endproc

; Sends A, as a command if X is 0 and as a character if X is RS.
.proc send
        pha
        stz Via::direction_b
@busy:  lda #RW
        sta Via::port_a
        lda #RW | E
        sta Via::port_a
        lda Via::port_b
        bmi @busy
        lda #RW
        sta Via::port_a
        dec Via::direction_b
        pla
        sta Via::port_b
        stx Via::port_a
        txa
        ora #E
        sta Via::port_a
        stx Via::port_a
        rts
.endproc
