/* Functions with each shape of frame. They never run: a test does to an array what they would do
 * to the stack. Each name is that of the address behind its function's call. */
#pragma once

// clang-format off
#define FUNCTION(name, before, after) \
	".p2align 4\n.cfi_startproc\n" before "call *%rcx\n" #name ":\n" after "ret\n.cfi_endproc\n"
#define PUSH(name) "push %" #name "\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset " #name ", 0\n"
#define GROW(size) "sub $" #size ", %rsp\n.cfi_adjust_cfa_offset " #size "\n"

extern const char shapes_start[], shapes_end[], root[], small[], large[], spoils_fp[], keeps_fp[],
	by_rbx[], by_saved_pointer[], without_cfi[], by_rax[], in_red_zone[], switches[],
	trampoline[];

__asm__(".pushsection .text\n.p2align 4\nshapes_start:\n"
	FUNCTION(root, ".cfi_undefined rip\n", "")
	FUNCTION(small, GROW(8), "add $8, %rsp\n")
	FUNCTION(large, GROW(1032), "add $1032, %rsp\n")
	FUNCTION(spoils_fp, PUSH(rbx) PUSH(rbp) GROW(8), "add $8, %rsp\npop %rbp\npop %rbx\n")
	FUNCTION(keeps_fp, PUSH(rbp) "mov %rsp, %rbp\n.cfi_def_cfa_register rbp\nsub %rdi, %rsp\n",
		 "leave\n")
	FUNCTION(by_rbx, PUSH(rbx) "mov %rsp, %rbx\n.cfi_def_cfa_register rbx\nsub %rdi, %rsp\n",
		 "mov %rbx, %rsp\npop %rbx\n")
	/* The CFA is [rsp] + 8. */
	FUNCTION(by_saved_pointer,
		 "mov %rsp, %rdx\nsub %rdi, %rsp\npush %rdx\n.cfi_escape 0x0f, 5, 0x77, 0, 6, 0x23, 8\n",
		 "pop %rsp\n")
	FUNCTION(by_rax, "mov %rsp, %rax\n.cfi_def_cfa_register rax\nsub %rdi, %rsp\n",
		 "mov %rax, %rsp\n")
	/* The CFA is [rsp + 24] + 8, and behind the jump [rsp - 8] + 8. */
	FUNCTION(in_red_zone,
		 "mov %rsp, %rax\nsub $64, %rsp\nand $-256, %rsp\nadd $192, %rsp\nsub $256, %rsp\n"
		 "mov %rax, 24(%rsp)\n.cfi_escape 0x0f, 5, 0x77, 24, 6, 0x23, 8\njmp 1f\n"
		 "1: sub %rdi, %rsp\nmov %rax, -8(%rsp)\n.cfi_escape 0x0f, 5, 0x77, 0x78, 6, 0x23, 8\n",
		 "mov -8(%rsp), %rsp\n")
	/* As OCaml 5 calls C. The CFA is [rsp] + 16. */
	FUNCTION(switches,
		 PUSH(rbp) "mov %rsp, %rbp\nmov %rdi, %rsp\npush %rbp\n"
		 ".cfi_escape 0x0f, 5, 0x77, 0, 6, 0x23, 16\n", "leave\n")
	".p2align 4\nsub $24, %rsp\ncall *%rcx\nwithout_cfi:\nadd $24, %rsp\nret\n"
	".p2align 4\nnop\ntrampoline:\nmov $15, %rax\nsyscall\n"
	"shapes_end:\n.popsection");
// clang-format on
