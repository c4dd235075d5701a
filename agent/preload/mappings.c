/* Tells of the memory that a program maps itself. The readers follow the ranges, so this needs no
 * table, lock or system call. Every change is raised, but only a sample of them with a stack.
 *
 * What gives a range up is raised before the call, and what takes one after it. So the events are
 * in order when another thread is given the same address. */
#include <sys/mman.h>
#include <unistd.h>

#include "agent/arch/system.h"
#include "agent/preload/allocator_code.h"
#include "agent/preload/sampler.h"
#include "agent/python/interpreter.h"
#include "agent/wrappers/mapping_calls.h"

/* Each of libc's functions takes at most six integers, so one signature passes them all on. */
typedef long mapping_function(long a, long b, long c, long d, long e, long f);
typedef long numbered_function(long number, long a, long b, long c, long d, long e, long f);

struct call {
	long number;
	uintptr_t start;
	size_t size;
	long c, d;
	/* Pairs the two events of an mremap(). */
	uint64_t serial;
};

/* libc's copy of the break, which is NULL until it has been asked for. */
extern void *known_break __asm__("__curbrk");

/* The call that is being passed on. The next definition may be a library's that makes it again
 * through syscall() or __sbrk(). Any other call meanwhile is a signal handler's, and counts. */
static THREAD_LOCAL struct passed_call {
	long number, a, b;
} passed;

static bool is_being_passed(long number, long a, long b)
{
	return passed.number == number && passed.a == a && passed.b == b;
}

void mappings_note_mapper(const void *caller, size_t size)
{
	if (interpreter_has_code_at((uintptr_t)caller) && !next_is_sanitized)
		interpreter_on_mapping(size);
}

bool mappings_are_followed(const void *caller)
{
	return PROFD_ENABLED(mapping_change) && !next_is_sanitized && !allocator_code_holds(caller);
}

static size_t in_whole_pages(size_t size)
{
	return (size + system_page_size() - 1) & -system_page_size();
}

/* For a change that can make memory. */
static void raise_sampled(uintptr_t start, size_t size, enum profd_mapping_action action,
			  uint64_t detail)
{
	/* A copy, since a signal handler may come here too. */
	struct byte_line line = sampler.mapped_line;
	uint64_t weight = byte_line_pass(&line, size)
				  ? 0
				  : byte_line_weigh(&line, size, PROFD_ID_mapping_sample);
	sampler.mapped_line = line;
	if (weight)
		PROFD_RAISE(mapping_sample, start, size, action, detail, weight);
	else
		PROFD_RAISE(mapping_change, start, size, action, detail);
}

static uint64_t flags_of(long protection, long flags)
{
	bool is_sparse = (flags & (MAP_NORESERVE | MAP_POPULATE)) == MAP_NORESERVE;
	return (is_sparse ? PROFD_MAPPING_NORESERVE : 0) |
	       (protection & PROT_EXEC ? PROFD_MAPPING_EXECUTABLE : 0);
}

static void after_map(uintptr_t start, size_t size, long protection, long flags)
{
	if (flags & MAP_ANONYMOUS && protection & PROT_WRITE)
		raise_sampled(start, size, PROFD_MAPPING_WRITABLE, flags_of(protection, flags));
	else if (flags & MAP_ANONYMOUS)
		PROFD_RAISE(mapping_change, start, size, PROFD_MAPPING_RESERVED,
			    flags_of(protection, flags));
	else if (flags & MAP_FIXED)
		PROFD_RAISE(mapping_change, start, size, PROFD_MAPPING_REMOVED, 0);
}

/* Memory that is only made read-only keeps its contents. */
static void after_protect(uintptr_t start, size_t size, long protection)
{
	if (protection & PROT_WRITE)
		raise_sampled(start, size, PROFD_MAPPING_OPENED, flags_of(protection, 0));
	else if (!(protection & (PROT_READ | PROT_EXEC)))
		PROFD_RAISE(mapping_change, start, size, PROFD_MAPPING_CLOSED, 0);
}

static void after_remap(const struct call *call, long result)
{
	size_t size = result == -1 ? 0 : in_whole_pages(call->c);
	/* With an old size of 0, the result is a second view of the same pages. */
	if (call->size)
		raise_sampled(result, size, PROFD_MAPPING_REMAP_END, call->serial);
	else if (size)
		PROFD_RAISE(mapping_change, result, size, PROFD_MAPPING_REMOVED, 0);
}

static struct call before_call(long number, long a, long b, long c, long d)
{
	static _Atomic uint64_t remaps;
	struct call call = { number, a, in_whole_pages(b), c, d, 0 };
	bool is_valid = a >= 0 && a % system_page_size() == 0 && call.size &&
			call.size <= INTPTR_MAX - call.start;
	if (number == SYS_munmap && is_valid)
		PROFD_RAISE(mapping_change, call.start, call.size, PROFD_MAPPING_REMOVED, 0);
	if (number == SYS_mremap && call.size) {
		call.serial = ++remaps;
		PROFD_RAISE(mapping_change, call.start, d & MREMAP_DONTUNMAP ? 0 : call.size,
			    PROFD_MAPPING_REMAP_BEGIN, call.serial);
	}
	return call;
}

/* Returns @result. */
static long after_call(const struct call *call, long result)
{
	if (call->number == SYS_mremap)
		after_remap(call, result);
	else if (call->number == SYS_mmap && result != -1)
		after_map(result, call->size, call->c, call->d);
	else if ((call->number == SYS_mprotect || call->number == SYS_pkey_mprotect) &&
		 (int)result == 0)
		after_protect(call->start, call->size, call->c);
	return result;
}

long mappings_call(void *next, long number, long a, long b, long c, long d, long e, long f)
{
	struct call call = before_call(number, a, b, c, d);
	struct passed_call outer = passed;
	passed = (struct passed_call){ number, a, b };
	long result = ((mapping_function *)next)(a, b, c, d, e, f);
	passed = outer;
	return after_call(&call, result);
}

long mappings_call_by_number(void *next, long number, long a, long b, long c, long d, long e,
			     long f)
{
	numbered_function *pass_on = next;
	if (is_being_passed(number, a, b))
		return pass_on(number, a, b, c, d, e, f);
	struct call call = before_call(number, a, b, c, d);
	return after_call(&call, pass_on(number, a, b, c, d, e, f));
}

/* libc's reads the last argument only if a flag asks for it. */
PROFD_API void *remap(void *start, size_t size, size_t new_size, int flags,
		      void *to) __asm__("mremap");
void *remap(void *start, size_t size, size_t new_size, int flags, void *to)
{
	__typeof__(&mremap) next = NEXT_NAMED("mremap");
	if (mappings_are_followed(__builtin_return_address(0)))
		return (void *)mappings_call(next, SYS_mremap, (long)start, (long)size,
					     (long)new_size, flags, (long)to, 0);
	return next(start, size, new_size, flags, to);
}

static void after_break_moved(uintptr_t from, uintptr_t to)
{
	if (to > from)
		raise_sampled(from, to - from, PROFD_MAPPING_WRITABLE, 0);
	else if (to < from)
		PROFD_RAISE(mapping_change, to, from - to, PROFD_MAPPING_REMOVED, 0);
}

static void *move_break(void *(*next)(intptr_t), intptr_t change)
{
	if (is_being_passed(SYS_brk, change, 0))
		return next(change);
	struct passed_call outer = passed;
	passed = (struct passed_call){ SYS_brk, change, 0 };
	void *old = next(change);
	passed = outer;
	if ((intptr_t)old != -1)
		after_break_moved((uintptr_t)old, (uintptr_t)old + change);
	return old;
}

#define MOVE_BREAK(wrapper, name)                                       \
	PROFD_API void *wrapper(intptr_t change) __asm__(name);         \
	void *wrapper(intptr_t change)                                  \
	{                                                               \
		__typeof__(&sbrk) next = NEXT_NAMED(name);              \
		if (mappings_are_followed(__builtin_return_address(0))) \
			return move_break(next, change);                \
		return next(change);                                    \
	}

MOVE_BREAK(wrap_sbrk, "sbrk")
/* For an executable that defines sbrk() itself, as one with tcmalloc does. */
MOVE_BREAK(wrap_inner_sbrk, "__sbrk")

/* It succeeds, and changes nothing, for an address below the heap. */
PROFD_API int brk(void *end)
{
	__typeof__(&brk) next = NEXT(brk);
	if (!mappings_are_followed(__builtin_return_address(0)) || !known_break)
		return next(end);
	uintptr_t old = (uintptr_t)known_break;
	int result = next(end);
	if (known_break == end)
		after_break_moved(old, (uintptr_t)end);
	return result;
}
