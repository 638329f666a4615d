; wes: -a 65c02 -x ca65
; Greets you on the display. Link it with lcd.s, by breadboard.cfg.

.import lcd_start, lcd_print
.importzp lcd_text

.macro print text
  .local bytes
  .pushseg
  .rodata
bytes:  .asciiz text
  .popseg
        lda #<bytes
        sta lcd_text
        lda #>bytes
        sta lcd_text+1
        jsr lcd_print
.endmacro

.proc reset
        ldx #$ff
        txs
        jsr lcd_start
        print "Hello, linker!"
:       bra :-
.endproc

.segment "VECTORS"
        .addr reset, reset, reset
