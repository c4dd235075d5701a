/* Goes from the thread's g0 to the goroutine that runtime.asmcgocall has noted on g0's stack, or
 * that the runtime works for. Go's records may be stale or of another layout, so the kernel does
 * all the reading. */
#include <sys/uio.h>

#include "agent/core/go_handler.h"
#include "agent/core/go_stack.h"

/* The start of a g, as in Go's runtime/runtime2.go. */
struct go_g {
	uint64_t stack_bottom, stack_top, others[4], m, saved_sp;
};

/* An m has its running goroutine in one of its first words. Which one differs between releases. */
#define M_WORDS 32

static _Atomic intptr_t g_offset;

void profd_go_stack_learn(const struct sigaction *action)
{
	intptr_t offset = go_handler_g_offset(action);
	if (offset)
		g_offset = offset;
}

bool go_stack_is_known(void)
{
	return g_offset != 0;
}

static bool read_own(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	struct iovec to = { bytes, size }, from = { (void *)(uintptr_t)address, size };
	return system_call(SYS_process_vm_readv, tid, &to, 1, &from, 1, 0) == (long)size;
}

/* Returns how many bytes it adds to a stack. */
static size_t describe(struct abi_goroutine *goroutine, uint64_t g, const struct go_g *user,
		       uint64_t depth, size_t room)
{
	*goroutine = (struct abi_goroutine){ g, user->stack_bottom, user->stack_top,
					     user->stack_top - depth,
					     .size = depth < room ? depth : room };
	return goroutine->size + sizeof(*goroutine);
}

/* The runtime calls mmap() through runtime.systemstack, which notes nothing on g0's stack. Of the
 * m's other goroutines, that for signals has saved no stack pointer. */
static size_t find_running(struct abi_goroutine *goroutine, uint32_t tid, uint64_t g0, uint64_t m,
			   size_t room)
{
	uint64_t words[M_WORDS] = { 0 };
	struct go_g user = { 0 };
	if (!read_own(tid, m, words, sizeof(words)))
		return 0;
	for (const uint64_t *g = words; g < words + M_WORDS; g++)
		if (*g && *g % 8 == 0 && *g != g0 && read_own(tid, *g, &user, sizeof(user)) &&
		    user.m == m && user.stack_bottom < user.saved_sp &&
		    user.saved_sp < user.stack_top)
			return describe(goroutine, *g, &user, (user.stack_top - user.saved_sp) & -8,
					room);
	return 0;
}

size_t go_stack_find(struct abi_goroutine *goroutine, uint32_t tid, size_t room)
{
	intptr_t offset = g_offset;
	uint64_t g0 = offset ? *(uint64_t *)((char *)__builtin_thread_pointer() + offset) : 0;
	/* The depth in the goroutine's stack, and then its g. Older releases leave a word free. */
	uint64_t noted[3] = { 0 };
	struct go_g system = { 0 }, user = { 0 };
	if (!g0 || room <= sizeof(*goroutine) || !read_own(tid, g0, &system, sizeof(system)) ||
	    !read_own(tid, (system.saved_sp & -16) - sizeof(noted), noted, sizeof(noted)))
		return 0;
	room = (room - sizeof(*goroutine)) & -8;
	for (int i = 1; i >= 0; i--) {
		uint64_t depth = noted[i], g = noted[i + 1];
		if (!depth || depth % 8 || g == g0 || !read_own(tid, g, &user, sizeof(user)) ||
		    user.m != system.m || depth > user.stack_top - user.stack_bottom)
			continue;
		return describe(goroutine, g, &user, depth, room);
	}
	return find_running(goroutine, tid, g0, system.m, room);
}

void go_stack_append(struct abi_stack *stack, uint32_t tid, struct abi_goroutine goroutine)
{
	uint8_t *end = (uint8_t *)(stack + 1) + stack->size;
	if (!read_own(tid, goroutine.sp, end, goroutine.size))
		return;
	stack->size += goroutine.size + sizeof(goroutine);
	goroutine.seal = abi_goroutine_seal(stack);
	*(struct abi_goroutine *)(end + goroutine.size) = goroutine;
}
