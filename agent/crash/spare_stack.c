/* Maps a signal stack above a guard page, and unmaps it at its thread's exit. */
#include "agent/crash/spare_stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include "agent/arch/signal_context.h"
#include "agent/core/agent.h"
#include "agent/core/footprint.h"
#include "agent/core/sandbox.h"
#include "agent/core/thread.h"
#include "agent/crash/crash.h"

/* The program's own SA_ONSTACK handlers run here too. Only what is touched takes memory. */
#define STACK_SIZE (256 << 10)
/* What a handler and the agent's own may need, beside the kernel's frames. */
#define HANDLER_ROOM 6144
/* Room for those, and for the kernel's frame. */
#define SMALLEST_STACK 8192
#define GUARD_SIZE ABI_PAGE_SIZE

static pthread_key_t exit_key;
/* The program's own, for which the spare one has stood in since. */
static THREAD_LOCAL stack_t replaced;

void *spare_stack_new(void)
{
	char *guard = profd_footprint_allocate(GUARD_SIZE + STACK_SIZE);
	if (!guard)
		return NULL;
	system_call(SYS_mprotect, guard, GUARD_SIZE, PROT_NONE);
	return guard + GUARD_SIZE;
}

static void spare_stack_free(void *stack)
{
	profd_footprint_unmap((char *)stack - GUARD_SIZE, GUARD_SIZE + STACK_SIZE);
}

void *spare_stack_top(void *stack)
{
	return (char *)stack + STACK_SIZE;
}

static bool use(void *stack)
{
	const stack_t wanted = { .ss_sp = stack,
				 .ss_size = STACK_SIZE,
				 .ss_flags = stack ? 0 : SS_DISABLE };
	return system_call(SYS_sigaltstack, &wanted, NULL) == 0;
}

static void give_back(void *stack)
{
	stack_t present = { 0 };
	if (system_call(SYS_sigaltstack, NULL, &present) == 0 &&
	    (present.ss_sp != stack || use(NULL)))
		spare_stack_free(stack);
}

bool spare_stacks_start(void)
{
	return pthread_key_create(&exit_key, give_back) == 0;
}

void profd_crash_prepare_thread(void)
{
	stack_t present = { 0 };
	if (!profd_crash_is_armed() || pthread_getspecific(exit_key) ||
	    system_call(SYS_sigaltstack, NULL, &present) != 0 || !(present.ss_flags & SS_DISABLE))
		return;
	void *stack = spare_stack_new();
	if (stack && pthread_setspecific(exit_key, stack) == 0)
		use(stack);
	else if (stack)
		spare_stack_free(stack);
}

/* The return from the handler puts the program's back. */
void spare_stack_back_up(ucontext_t *context)
{
	const stack_t *own = &context->uc_stack;
	size_t room = context_frame(context) - (char *)own->ss_sp;
	const stack_t spare = { .ss_sp = pthread_getspecific(exit_key), .ss_size = STACK_SIZE };
	if (room >= own->ss_size || room > own->ss_size - room + HANDLER_ROOM || !spare.ss_sp ||
	    spare.ss_sp == own->ss_sp || !sandbox_allows(SYS_sigaltstack, NULL))
		return;
	struct signal_guard guard = profd_signal_guard_enter();
	if (guard.is_on && context_replace_stack(&spare) == 0)
		replaced = *own;
	profd_signal_guard_leave(guard);
}

int profd_crash_change_stack(__typeof__(&sigaltstack) next, const stack_t *stack, stack_t *earlier)
{
	void *spare = pthread_getspecific(exit_key);
	int result = next(stack, earlier);
	if (result != 0 || !spare)
		return result;
	/* A handler that runs on the spare one must know, for it cannot set another meanwhile. */
	if (earlier && earlier->ss_sp == spare && !(earlier->ss_flags & SS_ONSTACK)) {
		bool is_on_it = (uintptr_t)&spare - (uintptr_t)replaced.ss_sp < replaced.ss_size;
		*earlier = replaced;
		earlier->ss_flags = is_on_it ? SS_ONSTACK : replaced.ss_size ? 0 : SS_DISABLE;
	}
	stack_t present = { 0 };
	if (stack)
		replaced = present;
	/* A disabled one has no size. */
	if (stack && system_call(SYS_sigaltstack, NULL, &present) == 0 &&
	    present.ss_size < SMALLEST_STACK && use(spare))
		replaced = present;
	return 0;
}
