; wes: -a sap1
; Shows the Fibonacci numbers up to 233, again and again.

start:
  ldi 1
  sta previous
  ldi 0
next:             ; A holds the number to show
  out
  sta current
  add previous
  jc start        ; the next one does not fit in a byte
  sta following
  lda current
  sta previous
  lda following
  jmp next

0
-3:
previous: 0
current: 0
following: 0
