; wes: -a sap1x.toml
; Shows the powers of two, doubling in a subroutine.

  lda 1
again:
  out
  call double
  jnc again
  hlt

double:
  sta [copy]
  add [copy]
  ret

copy: 0
