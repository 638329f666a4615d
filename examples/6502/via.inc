; The 65C22 of Ben Eater's 6502 computer.
PORTB = $6000
PORTA = $6001
DDRB  = $6002
DDRA  = $6003
PCR   = $600c
IER   = $600e
