/ wes: -a pdp11
/ Prints the primes below 100 on the console, found with a sieve. It needs EIS. Start it at 1000.

xcsr = 177564
xbuf = 177566
limit = 100.

	.org	1000
start:	mov	$start,sp		/ the stack grows down from the program
	mov	$2,r2
next:	tstb	crossed(r2)
	jne	2f
	mov	r2,r1
	jsr	pc,decimal
	mov	$'\s,r0
	jsr	pc,putc
	mov	r2,r3
1:	movb	$1,crossed(r3)
	add	r2,r3
	cmp	r3,$limit
	jlt	1b
2:	inc	r2
	cmp	r2,$limit
	jlt	next
	mov	$'\r,r0
	jsr	pc,putc
	mov	$'\n,r0
	jsr	pc,putc
	jsr	pc,ready		/ let the last character out
	halt

/ Prints r1 in decimal.
decimal:
	clr	r0
	div	$10.,r0
	mov	r1,-(sp)
	mov	r0,r1
	beq	1f
	jsr	pc,decimal
1:	mov	(sp)+,r0
	add	$'0,r0

/ Prints the character in r0.
putc:	jsr	pc,ready
	movb	r0,*$xbuf
	rts	pc

ready:	tstb	*$xcsr
	bpl	ready
	rts	pc

	.bss
crossed:
	.=.+limit
