/* Goes from the thread's g0 to the goroutine that runtime.asmcgocall has noted on g0's stack. Go's
 * records may be stale or of another layout, so the kernel does all the reading. */
#include <sys/uio.h>

#include "agent/core/go_handler.h"
#include "agent/core/go_stack.h"

/* The start of a g, as in Go's runtime/runtime2.go. */
struct go_g {
	uint64_t stack_bottom, stack_top, others[4], m, saved_sp;
};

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
		*goroutine = (struct abi_goroutine){ g, user.stack_bottom, user.stack_top,
						     user.stack_top - depth,
						     .size = depth < room ? depth : room };
		return goroutine->size + sizeof(*goroutine);
	}
	return 0;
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
