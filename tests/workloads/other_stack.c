/* other_stack SECONDS: computes in work(), on a stack to which only the CFI of switch_stack()
 * leads back. That is how OCaml 5 calls C. */
#include "tests/workloads/workload.h"

static int64_t length;

void switch_stack(void (*function)(void), void *top);

/* On the other stack the CFA is [rsp] + 16. */
__asm__(".pushsection .text\n.type switch_stack, @function\nswitch_stack: .cfi_startproc\n"
	"push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset rbp, -16\n"
	"mov %rsp, %rbp\n.cfi_def_cfa_register rbp\n"
	"lea -16(%rsi), %rsp\nmov %rbp, (%rsp)\n.cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 16\n"
	"call *%rdi\n"
	"leave\n.cfi_def_cfa rsp, 8\nret\n"
	".cfi_endproc\n.size switch_stack, . - switch_stack\n.popsection");

FRAME static void work(void)
{
	burn(length);
}

FRAME static void inner(void)
{
	static _Alignas(16) char stack[1 << 16];
	switch_stack(work, stack + sizeof(stack));
}

FRAME static void outer(void)
{
	inner();
}

int main(int argc, char **argv)
{
	length = parse_seconds(argv[1]);
	outer();
	return 0;
}
