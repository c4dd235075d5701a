/* The code that a borrowed thread runs. It is data to profd, and finds all in its load_frame. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#include "arch/load_frame.h"

#define TEXT_OF(value) #value
#define OFFSET(macro) TEXT_OF(macro)
#define NUMBER(macro) "$(" TEXT_OF(macro) ")"
#define SYSTEM_CALL(name) "mov " NUMBER(SYS_##name) ", %%eax; syscall\n"
#define FIELD(name) [name] "i"(offsetof(struct load_frame, name))
#define REQUEST(name) [name] "i"(offsetof(struct load_frame, request.name))
#define SAVED(name) [name] "i"(offsetof(struct load_frame, machine.gregs[REG_##name]))
#define AT(name) " %c[" #name "](%%rsp)"
#define END_CALL "movq " NUMBER(-EINTR) "," AT(RAX) "; addq $2," AT(RIP) "\n"

// clang-format off
__attribute__((noinline)) const uint8_t *load_stub(size_t *size)
{
	__asm__ volatile(
		".pushsection .rodata\n"
		/* If the kernel starts the interrupted call again, that leads here. If it runs a
		 * handler first that ends the call, that leads behind this jump. */
		"load_stub_start: jmp 0f\n"
		END_CALL "xor %%eax, %%eax\n"
		"mov %%rax," AT(interrupting_signals) "; mov %%rax," AT(keeps_restart_block) "\n"
		/* profd has blocked these too, unless it died first. */
		"0: mov " NUMBER(SIG_BLOCK) ", %%edi; lea" AT(delayed_signals) ", %%rsi\n"
		"xor %%edx, %%edx; mov $8, %%r10d\n" SYSTEM_CALL(rt_sigprocmask)
		/* rt_sigreturn() sets the signal stack from the frame. */
		"xor %%edi, %%edi; lea" AT(signal_stack) ", %%rsi\n" SYSTEM_CALL(sigaltstack)
		/* C code expects an empty x87 stack, and no traps. */
		"fninit; push $0x1f80; ldmxcsr (%%rsp); pop %%rax\n"

		/* rbp and rbx point to errno and dlerror()'s state; r12 and r13 keep their values. */
		"call *" AT(errno_location) "\n"
		"mov %%rax, %%rbp; mov (%%rbp), %%r12d\n"
		"mov" AT(dlerror_state_offset) ", %%rbx; add %%rax, %%rbx\n"
		"xor %%r13d, %%r13d; xchg %%r13, (%%rbx)\n"

		/* r14 points to the report, and r15 has the result. */
		"mov" AT(report) ", %%r14; mov %[busy], %%r15d\n"
		"mov" AT(loader_lock) ", %%rdi; lea" AT(deadline) ", %%rsi\n"
		"call *" AT(mutex_timedlock) "\n"
		"test %%eax, %%eax; jnz 3f\n"
		"mov" AT(path) ", %%rdi; mov " NUMBER(RTLD_NOW | RTLD_GLOBAL) ", %%esi\n"
		"call *" AT(dlopen) "\n"
		"test %%rax, %%rax; jz 7f\n"
		"mov %%rax, %%rdi; mov" AT(function) ", %%rsi\n"
		"call *" AT(dlsym) "\n"
		"test %%rax, %%rax; jz 7f\n"
		"call *%%rax; mov %[done], %%r15d; jmp 2f\n"
		"7: mov %[failed], %%r15d\n"
		"call *" AT(dlerror) "\n"
		"test %%rax, %%rax; jz 2f\n"
		"mov %%rax, %%rsi; lea %c[text](%%r14), %%rdi; mov %[text_size], %%ecx\n"
		"1: lodsb; stosb; test %%al, %%al; loopnz 1b\n"
		/* The second call frees the text. */
		"call *" AT(dlerror) "\n"
		"2: mov" AT(loader_lock) ", %%rdi\n"
		"call *" AT(mutex_unlock) "\n"
		"3: mov %%r13, (%%rbx); mov %%r12d, (%%rbp); mov %%r15, %c[result](%%r14)\n"

		/* A signal that has come meanwhile would have ended the call, so it does now. */
		"lea" AT(scratch) ", %%rdi; mov $8, %%esi\n" SYSTEM_CALL(rt_sigpending)
		"mov (%%rdi), %%rbx; and" AT(interrupting_signals) ", %%rbx\n"
		"mov %%rdi, %%rdx; xor %%esi, %%esi; mov $8, %%r10d\n"
		"4: bsf %%rbx, %%rdi; jz 6f\n"
		"btr %%rdi, %%rbx; inc %%edi\n" SYSTEM_CALL(rt_sigaction)
		/* SIG_DFL and SIG_IGN. */
		"cmpq $1, (%%rdx); jbe 4b\n"
		"mov 8(%%rdx), %%eax; test %%eax," AT(restarting_flags) "; jnz 4b\n"
		END_CALL
		"5:" SYSTEM_CALL(rt_sigreturn)
		"6: cmpb $0," AT(keeps_restart_block) "; jz 5b\n"

		/* What rt_sigreturn() would do. The next instruction is a `syscall`, which overwrites
		 * rcx. The frame has r8 to r15 and the others in this order. */
		"mov" AT(vectors) ", %%rcx; fxrstor64 (%%rcx)\n"
		"cmpl $0, " OFFSET(XSAVE_SOFTWARE_BYTES) "(%%rcx); jz 8f\n"
		"or $-1, %%eax; or $-1, %%edx; xrstor64 (%%rcx)\n"
		"8: mov " NUMBER(SIG_SETMASK) ", %%edi; lea" AT(signal_mask) ", %%rsi\n"
		"xor %%edx, %%edx\n" SYSTEM_CALL(rt_sigprocmask)
		"push" AT(EFL) "; popf\n"
		"lea" AT(R8) ", %%rsp\n"
		"pop %%r8; pop %%r9; pop %%r10; pop %%r11; pop %%r12; pop %%r13; pop %%r14; pop %%r15\n"
		"pop %%rdi; pop %%rsi; pop %%rbp; pop %%rbx; pop %%rdx; pop %%rax; pop %%rcx\n"
		"mov 8(%%rsp), %%rcx; pop %%rsp; jmp *%%rcx\n"

		/* After an error, the call gives the bytes that it has moved, as the kernel would. */
		".globl load_stub_start, load_stub_finish\n"
		"load_stub_finish: syscall; pop %%rcx; test %%rax, %%rax; jns 9f; xor %%eax, %%eax\n"
		"9: add %%rcx, %%rax; pop %%rsi; pop %%rdx; popf; ret $128\n"
		"load_stub_end:\n"
		".popsection"
		:
		: FIELD(signal_stack), FIELD(signal_mask), FIELD(path), FIELD(function),
		  FIELD(interrupting_signals),
		  FIELD(restarting_flags), FIELD(keeps_restart_block), FIELD(scratch),
		  REQUEST(errno_location), REQUEST(mutex_timedlock), REQUEST(mutex_unlock),
		  REQUEST(dlopen), REQUEST(dlsym), REQUEST(dlerror), REQUEST(dlerror_state_offset),
		  REQUEST(loader_lock), REQUEST(deadline), REQUEST(report), REQUEST(delayed_signals),
		  SAVED(R8), SAVED(RAX), SAVED(RIP), SAVED(EFL),
		  [vectors] "i"(offsetof(struct load_frame, machine.fpregs)),
		  [result] "i"(offsetof(struct load_report, result)),
		  [text] "i"(offsetof(struct load_report, text)),
		  [text_size] "i"(sizeof(((struct load_report *)0)->text) - 1),
		  [done] "i"(LOAD_DONE), [failed] "i"(LOAD_FAILED), [busy] "i"(LOAD_LOCK_BUSY));
	*size = (uintptr_t)load_stub_end - (uintptr_t)load_stub_start;
	return load_stub_start;
}
// clang-format on
