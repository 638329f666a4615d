; The 2 KiB ROM behind the SAP-1's four-digit display.
;
; A0-A7 carry the value, A8-A9 the digit (ones, tens, hundreds, sign), and A10 asks for two's complement.
; Data bits 6 to 0 are the segments a to g.

; The shapes of the digits, seven bits each, starting from the right with 0 and with 5.
SHAPES_0_TO_4 = 0b0110011_1111001_1101101_0110000_1111110
SHAPES_5_TO_9 = 0b1111011_1111111_1110000_1011111_1011011
MINUS = 0b0000001

.macro shape digit
  .if digit < 5
    SHAPES_0_TO_4 >> 7 * digit & 0x7f
  .else
    SHAPES_5_TO_9 >> 7 * (digit - 5) & 0x7f
  .endif
.endmacro

.repeat 2, signed
  .repeat 3, place
    .repeat 256, value
      .set size = value
      .if signed && value > 127
        .set size = 256 - value
      .endif
      shape size / 10 ** place % 10
    .endrepeat
  .endrepeat
  .fill 128, 0
  .fill 128, MINUS * signed
.endrepeat
