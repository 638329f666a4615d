; wes: -x vasm
; Greets you on an HD44780 display: data on port B, and E, RW and RS on the top three bits of port A.

  .include "via.inc"

E  = %10000000
RW = %01000000
RS = %00100000

command .macro value
  lda #\value
  ldy #0
  jsr send
  .endm

  .org $8000
reset:
  ldx #$ff
  txs
  lda #E | RW | RS
  sta DDRA
  command %00111000     ; eight bits, two lines
  command %00001100     ; display on, no cursor
  command %00000110     ; move right after each character
  command %00000001     ; clear
  ldx #0
.next:
  lda greeting,x
  beq .done
  ldy #RS
  jsr send
  inx
  bra .next
.done:
  stp

; Sends A, as a command if Y is 0 and as a character if Y is RS.
send:
  pha
  stz DDRB
.busy:
  lda #RW
  sta PORTA
  lda #RW | E
  sta PORTA
  lda PORTB
  bmi .busy
  lda #RW
  sta PORTA
  dec DDRB              ; $ff: outputs again
  pla
  sta PORTB
  sty PORTA
  tya
  ora #E
  sta PORTA
  sty PORTA
  rts

greeting: .asciiz "Hello, breadboard!"

  .org $fffa
  .word reset, reset, reset
