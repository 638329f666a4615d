/ wes: -a pdp11
/ Prints a greeting on the console of a bare PDP-11, and halts. Start it at 1000.

xcsr = 177564			/ the transmitter's status: bit 7 is set when it is ready
xbuf = 177566

	.org	1000
	mov	$message,r1
1:	tstb	*$xcsr
	bpl	1b
	movb	(r1)+,r0
	beq	2f
	movb	r0,*$xbuf
	br	1b
2:	halt

	.data
message:
	<Hello, world!\r\n\0>
