/* Knows runtime.cgoSigtramp by its first instructions, which stripping leaves, and decides as
 * sighandler() in Go's runtime/signal_unix.go does. */
#include "agent/core/go_handler.h"
#include "agent/core/text.h"

#include <stdint.h>
#include <string.h>

#define GO_FLAGS (SA_SIGINFO | SA_ONSTACK | SA_RESTART)
/* `mov VARIABLE(%rip),%rax; test %rax,%rax; je AWAY`, which stands twice. */
#define TEST_SIZE 12

/* Go's records of a goroutine and of a thread, as far as they are needed. */
struct go_g {
	uintptr_t others[6];
	const struct go_m {
		const struct go_g *g0;
	} * m;
};

static intptr_t operand_at(const char *code)
{
	int32_t operand;
	memcpy(&operand, code, sizeof(operand));
	return operand;
}

intptr_t go_handler_g_offset(const struct sigaction *action)
{
	if ((action->sa_flags & GO_FLAGS) != GO_FLAGS || action->sa_handler == SIG_DFL ||
	    action->sa_handler == SIG_IGN || !sigismember(&action->sa_mask, SIGURG))
		return 0;
	const char *code = (const char *)action->sa_sigaction;
	for (int i = 0; i < 2; i++, code += TEST_SIZE)
		if (!text_after(code, "\x48\x8b\x05") || !text_after(code + 7, "\x48\x85\xc0\x74"))
			return 0;
	/* mov %fs:OFFSET,%rax */
	if (text_after(code, "\x64\x48\x8b\x04\x25"))
		return operand_at(code + 5);
	/* mov %fs:(%rcx),%rax, after mov $OFFSET,%rcx or, in a library, mov SLOT(%rip),%rcx */
	if (text_after(code, "\x48\xc7\xc1") && text_after(code + 7, "\x64\x48\x8b\x01"))
		return operand_at(code + 3);
	if (text_after(code, "\x48\x8b\x0d") && text_after(code + 7, "\x64\x48\x8b\x01"))
		return *(const intptr_t *)(code + 7 + operand_at(code + 3));
	return 0;
}

bool go_handler_is(const struct sigaction *action)
{
	return go_handler_g_offset(action) != 0;
}

bool go_handler_dies_of(const struct sigaction *action, int number)
{
	intptr_t offset = go_handler_g_offset(action);
	if (!offset || number == SIGILL || number == SIGTRAP)
		return offset != 0;
	if (number != SIGSEGV && number != SIGBUS && number != SIGFPE)
		return false;
	/* In a goroutine these become a panic. C code and the runtime run as a thread's g0. */
	const struct go_g *g = *(struct go_g **)((char *)__builtin_thread_pointer() + offset);
	return !g || !g->m || g == g->m->g0;
}
