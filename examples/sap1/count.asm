; wes: -a sap1
; Shows 0, 3, 6 and so on until the sum overflows, then stops.

again:
  lda total
  out
  add step
  sta total
  jc done       ; the sum has passed 255
  jmp again

done: hlt

-2:             ; the last two bytes of memory
total: 0
step: 3
