/* A program with a function table as Go 1.RELEASE lays it out, for RELEASE 12, 13, 16 or 17.
 * runtime.goexit calls main.work at line 7 of root.s. At line 20 of work.go, that has inlined
 * main.inner, which computes at line 30. Only the table has their names and frame sizes. */

#if RELEASE == 12
#define PCDATA_COUNT 2
#define FUNCDATA_COUNT 3
#elif RELEASE == 13
#define PCDATA_COUNT 3
#define FUNCDATA_COUNT 5
#else
#define PCDATA_COUNT 3
#define FUNCDATA_COUNT 4
#endif

#if RELEASE == 17
#define TOP_FRAME 1
#else
#define TOP_FRAME 0
#endif

/* What offsets count from. */
#if RELEASE >= 16
#define BASE(part) part
#else
#define BASE(part) table
#endif

	.text
	.globl _start
_start:	jmp .Lgoexit
	ud2
.Lgoexit:
	call .Lwork
	ud2
.Lwork:	sub $40, %rsp
.Lsite:	mov $300000000, %ecx
.Linner:
	dec %ecx
	jnz .Linner
.Lexit:	xor %edi, %edi
	mov $231, %eax
	syscall
/* Inline trees are believed only if they name two functions. */
.Lspare:
	nop
	nop
.Lend:

.macro record start, name, sizes, files, lines, flags=0, calls=0, tree=0
	.quad \start
	.long \name - BASE(names), 0, 0
	.long \sizes - BASE(values), \files - BASE(values), \lines - BASE(values), PCDATA_COUNT
#if RELEASE >= 16
	.long 0
#endif
	.byte 0, \flags, 0, FUNCDATA_COUNT
	.fill PCDATA_COUNT - 1, 4
	.long \calls
	.balign 8
	.fill FUNCDATA_COUNT - 1, 8
	.quad \tree
.endm

.macro function_list
	.balign 8
functions:
	.quad .Lgoexit, goexit_record - BASE(functions), .Lwork, work_record - BASE(functions)
	.quad .Lspare, spare_record - BASE(functions), .Lend
.endm

	.section .gopclntab, "a"
	.balign 8
#if RELEASE >= 16
table:	.long 0xfffffffa, 0x08010000
	.quad 3, 3, names - table, files - table, paths - table, values - table, functions - table
#else
table:	.long 0xfffffffb, 0x08010000
	.quad 3
	function_list
	.long files - table
#endif

names:	.asciz "runtime.goexit"
work:	.asciz "main.work"
inner:	.asciz "main.inner"
spare:	.asciz "main.spare"
files:	.long 3, root_path - BASE(paths), work_path - BASE(paths)
paths:
root_path:
	.asciz "root.s"
work_path:
	.asciz "work.go"

/* Pairs of a change and a length in bytes. Values start at -1; a rise by N is 2N, a fall 2N - 1. */
values:	.byte 0
no_frame:
	.byte 2, 7, 0
root_files:
	.byte 4, 7, 0
root_lines:
	.byte 16, 7, 0
work_sizes:
	.byte 2, .Lsite - .Lwork, 80, .Lspare - .Lsite, 0
work_files:
	.byte 6, .Lspare - .Lwork, 0
work_lines:
	.byte 42, .Linner - .Lwork, 20, .Lexit - .Linner, 19, .Lspare - .Lexit, 0
work_calls:
	.byte 0, .Linner - .Lwork, 2, .Lexit - .Linner, 1, .Lspare - .Lexit, 0
spare_calls:
	.byte 0, 1, 2, 1, 0

#if RELEASE >= 16
	function_list
#endif
	.balign 8
goexit_record:
	record .Lgoexit, names, no_frame, root_files, root_lines, TOP_FRAME
work_record:
	record .Lwork, work, work_sizes, work_files, work_lines, 0, (work_calls - BASE(values)), work_tree
spare_record:
	record .Lspare, spare, no_frame, root_files, root_lines, 0, (spare_calls - BASE(values)), spare_tree

/* A call: its parent, file and line, the name of what it calls, and where its line is. */
	.section .rodata
work_tree:
	.long 0xffff, 2, 20, inner - BASE(names), .Lsite - .Lwork
spare_tree:
	.long 0xffff, 1, 7, work - BASE(names), 0

#if RELEASE >= 13
	.section .go.buildinfo, "aw"
	.quad 0
#endif
	.section .note.GNU-stack, ""
