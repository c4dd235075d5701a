/* own_stacks SHAPE SECONDS: computes on a stack that it has set up itself, or on one whose end only
 * looks like a root. Each shape is a function of that name. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static int64_t duration;
static struct {
	_Alignas(16) char bytes[64 << 10];
	char above[64 << 10];
} stack;

FRAME void work(void);
FRAME void work(void)
{
	burn(duration);
}

FRAME static void body(void)
{
	work();
	if (duration > 0)
		_exit(0);
}

#ifdef __GLIBC__
#include <ucontext.h>

FRAME static void context(void)
{
	static ucontext_t outside, inside;
	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = stack.bytes, .ss_size = sizeof(stack.bytes) };
	inside.uc_link = &outside;
	makecontext(&inside, body, 0);
	swapcontext(&outside, &inside);
}
#endif

/* The frame pointer stays, and leads to the old stack's frames. */
FRAMELESS void jump_to_body(uintptr_t return_address)
{
	__asm__ volatile("mov %0, %%rsp; push %1; jmp *%2"
			 :
			 : "r"(stack.above), "r"(return_address), "r"(body),
			   "r"(__builtin_frame_address(0)));
}

FRAME static void zero(void)
{
	jump_to_body(0);
}

FRAME static void poison(void)
{
	jump_to_body(0xdeaddeaddeaddead);
}

void must_not_return(void);
__asm__(".text; ret; .p2align 4; .nops 16; .type must_not_return, @function;"
	"must_not_return: call abort@PLT; ud2; .size must_not_return, . - must_not_return");

FRAME static void planted(void)
{
	jump_to_body((uintptr_t)must_not_return);
}

/* Its CFI describes the parent. */
FRAME static void raw_clone(void)
{
	void (**top)(void) = (void (**)(void))stack.above - 1;
	*top = body;
	long call = SYS_clone;
	__asm__ volatile("mov $56, %%eax; syscall; test %%eax, %%eax; jnz 1f;"
			 "pop %%rax; call *%%rax; hlt; 1:"
			 : "+a"(call)
			 : "D"(SIGCHLD), "S"(top)
			 : "rcx", "r11", "memory");
	wait(NULL);
}

/* Without a stack of its own, the child keeps its parent's callers. */
FRAME static void clone_as_fork(void)
{
	long result;
	__asm__ volatile("mov $56, %%eax; syscall"
			 : "=a"(result)
			 : "D"(SIGCHLD), "S"(0)
			 : "rcx", "r11", "memory");
	if (result == 0) {
		body();
		__builtin_trap();
	}
	wait(NULL);
}

FRAME static void *thread_main(void *unused)
{
	body();
	return NULL;
}

FRAME static void thread(void)
{
	pthread_t other;
	pthread_create(&other, NULL, thread_main, NULL);
	pthread_join(other, NULL);
}

FRAME static void plain(void)
{
	body();
}

FRAME static void smash(size_t size, void (*next)(void))
{
	memset((void **)__builtin_frame_address(0) + 1, 0, size);
	next();
}

/* Zeros over a return address, and the 2 KiB above it. */
FRAME static void smashed(void)
{
	char room[4096];
	__asm__ volatile("" : : "r"(room) : "memory");
	smash(2048, body);
}

/* Zeros to the very end of the stack, as a runaway loop leaves it. */
FRAME static void overrun(void)
{
	for (volatile uintptr_t *at = __builtin_frame_address(0); duration >= 0; at++)
		*at = 0;
}

/* Its CFI knows nothing of its frame, which holds zeros. */
void wrong_cfi(void);
__asm__(".text; .type wrong_cfi, @function; wrong_cfi: .cfi_startproc;"
	"sub $65544, %rsp; mov %rsp, %rdi; mov $65544, %ecx; xor %eax, %eax; rep stosb;"
	"call work; add $65544, %rsp; ret; .cfi_endproc; .size wrong_cfi, . - wrong_cfi");

#define SHAPE(name)                  \
	if (!strcmp(argv[1], #name)) \
	name()

FRAME int main(int argc, char **argv)
{
	duration = parse_seconds(argv[2]);
#ifdef __GLIBC__
	SHAPE(context);
#endif
	SHAPE(zero);
	SHAPE(poison);
	SHAPE(planted);
	SHAPE(raw_clone);
	SHAPE(clone_as_fork);
	SHAPE(thread);
	SHAPE(plain);
	SHAPE(smashed);
	SHAPE(overrun);
	SHAPE(wrong_cfi);
	exit(0);
}
