; Counts the presses of a button on the VIA's CA1 pin, and shows the count on port B.

PORTB = 0x6000
PORTA = 0x6001
DDRB = 0x6002
PCR = 0x600c
IER = 0x600e

.macro store value, register
  lda value
  sta [register]
.endmacro

.ram variables, 0x00
presses: .reserve 1

.section program, 0x8000
reset:
  ldx 0xff
  txs
  stz [presses]
  store 0xff, DDRB
  store 0, PCR          ; CA1 acts on a falling edge
  store 0x82, IER       ; and interrupts
  cli
.show:
  lda [presses]
  sta [PORTB]
  wai
  bra .show

irq:
  inc [presses]
  bit [PORTA]           ; reading the port clears the interrupt
nmi:
  rti

0xff
0xfffa: word nmi, reset, irq
