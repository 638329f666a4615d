; wes: -x vasm
; Runs one light along eight LEDs on port B.

  .include "via.inc"

  .org $8000
reset:
  lda #$ff
  sta DDRB        ; all outputs
  lda #1
  clc
step:
  sta PORTB
  cmp #$80        ; the top bit goes round through the carry
  rol
  bra step

  .org $fffa
  .word reset, reset, reset
