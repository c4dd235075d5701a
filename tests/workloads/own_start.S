/* A program without a C library, which spends equal time under `first` and `second`. Nothing pads
 * its functions. -DWITH_CFI describes each as a plain function, _start too. With -DJUMPS, _start
 * leaves its work to another function, and is on no stack. */
#ifdef WITH_CFI
#define CFI(...) __VA_ARGS__
#else
#define CFI(...)
#endif

#define BEGIN(name) .type name, @function; name: CFI(.cfi_startproc)
#define END(name) CFI(.cfi_endproc); .size name, . - name

	.text
	.globl _start
BEGIN(_start)
#ifdef JUMPS
	jmp run
END(_start)
	.nops 64
BEGIN(run)
#endif
	cmpq $9, (%rsp)
	je 1f
	call first
1:	call second
	/* mmap(0, 32 MiB, read and write, private | anonymous | populate): the exit has work to do. */
	xor %edi, %edi
	mov $32 << 20, %esi
	mov $3, %edx
	mov $0x8022, %r10d
	xor %r9d, %r9d
	mov $9, %eax
	syscall
	mov $60, %eax
	xor %edi, %edi
	syscall
#ifdef JUMPS
END(run)
#else
END(_start)
#endif

BEGIN(work)
	mov $100000000, %ecx
1:	imul %eax, %eax
	dec %ecx
	jnz 1b
	ret
END(work)

BEGIN(first)
	call work
	ret
END(first)

BEGIN(second)
	call work
	ret
END(second)

	.section .note.GNU-stack, "", @progbits
