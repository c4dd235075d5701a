/* Copies a stack whose bounds are known by itself, and has the kernel copy any other. */
#include "agent/core/stack.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "agent/arch/system.h"
#include "agent/core/own_sandbox.h"
#include "agent/core/thread.h"

/* Further than this from both known ends, the stack is a coroutine's or a signal handler's. */
#define LARGEST_STACK (256 << 20)
#define UNKNOWN_STACK_EXTENT (64 << 10)

/* Where the loader left the main thread's stack pointer. */
extern void *initial_stack_pointer __asm__("__libc_stack_end");

/* How far below its end each can reach without a hole; 0 where that is not known. */
static _Atomic size_t main_room;
static THREAD_LOCAL size_t thread_room;
static _Atomic bool learns_room;

static uintptr_t main_end(void)
{
	return (uintptr_t)initial_stack_pointer + 2 * sizeof(void *);
}

/* glibc puts a thread's descriptor at the top of its stack, less than a page from the end. */
static uintptr_t thread_end(void)
{
	return (uintptr_t)pthread_self();
}

/* The kernel maps nothing else within the limit that the program started with. */
void stack_start(void)
{
	struct rlimit limit = { 0 };
	system_call(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
	main_room = limit.rlim_cur < LARGEST_STACK ? limit.rlim_cur : LARGEST_STACK;
}

void stack_start_thread(size_t size)
{
	thread_room = size > 2 * system_page_size() ? size - 2 * system_page_size() : 0;
}

void stack_start_late(void)
{
	main_room = 0;
	learns_room = true;
}

/* How much of the @room below @end lies above a guard. */
static size_t room_above(uintptr_t end, size_t room, uintptr_t guard, size_t size)
{
	if (guard >= end || guard + size <= end - room)
		return room;
	return guard + size < end ? end - (guard + size) : 0;
}

/* Coroutines' stacks can be carved from a thread's own, with guard pages between them. */
void profd_stack_before_guard(uintptr_t start, size_t size)
{
	own_sandbox_before_guard(start, size);
	thread_room = room_above(thread_end(), thread_room, start, size);
	size_t room = main_room, rest;
	while ((rest = room_above(main_end(), room, start, size)) < room &&
	       !atomic_compare_exchange_weak(&main_room, &room, rest))
		continue;
}

size_t stack_extent(uint64_t sp, size_t limit)
{
	/* An end below sp wraps. */
	uint64_t to_descriptor = thread_end() - sp, to_main_end = main_end() - sp;
	uint64_t extent = to_descriptor < to_main_end ? to_descriptor : to_main_end;
	if (extent > LARGEST_STACK)
		extent = UNKNOWN_STACK_EXTENT;
	return (extent < limit ? extent : limit) & ~UINT64_C(7);
}

static bool lies_within(uint64_t sp, size_t size, uintptr_t end, size_t room)
{
	return end - sp <= room && size <= end - sp;
}

bool stack_is_readable(uint64_t sp, size_t size)
{
	return lies_within(sp, size, main_end(), main_room) ||
	       lies_within(sp, size, thread_end(), thread_room);
}

/* These bytes could be read, so later copies of them need no system call. */
static void learn_room(uint64_t sp, size_t size)
{
	if (thread_end() - sp - size < sizeof(uint64_t))
		thread_room = thread_end() - sp;
	else if (main_end() - sp - size < sizeof(uint64_t))
		main_room = main_end() - sp;
}

size_t stack_copy(struct abi_stack *stack, uint32_t tid, uint64_t sp, size_t size)
{
	struct iovec to = { stack + 1, size }, from = { (void *)(uintptr_t)sp, size };
	if (stack_is_readable(sp, size)) {
		system_copy(to.iov_base, from.iov_base, size);
		return stack->size = size;
	}
	/* The kernel stops at the first page that a plain copy would have crashed on. */
	long copied = system_call(SYS_process_vm_readv, tid, &to, 1, &from, 1, 0);
	if (copied > 0 && learns_room)
		learn_room(sp, copied);
	if (copied <= 0) {
		size_t in_page = system_page_size() - sp % system_page_size();
		copied = (long)(size < in_page ? size : in_page);
		system_copy(to.iov_base, from.iov_base, copied);
	}
	return stack->size = copied & ~7L;
}
