/* The path of an event from its site to each listener's memory. */
#include "agent/core/appendix.h"
#include "agent/core/chunks.h"
#include "agent/core/go_stack.h"
#include "agent/core/record.h"
#include "agent/core/stack.h"
#include "agent/core/state.h"

/* The kernel puts more than this between an interrupted frame and a handler's. */
#define SIGNAL_FRAME_SIZE 512

static bool may_be_on_alternate_stack(void)
{
	stack_t stack = { .ss_flags = SS_ONSTACK };
	system_call(SYS_sigaltstack, NULL, &stack);
	return stack.ss_flags & SS_ONSTACK;
}

/* A handler that leaves by siglongjmp() abandons the raise that it interrupted. That shows when a
 * later raise has its frame no deeper in the stack, and takes the level over. */
static struct level *find_level(struct thread *thread, uintptr_t frame)
{
	struct level *end = thread->levels + NESTING_LIMIT;
	for (struct level *level = thread->levels; level < end; level++) {
		if (!level->frame)
			return level;
		if (frame + SIGNAL_FRAME_SIZE > level->frame && !may_be_on_alternate_stack()) {
			for (struct level *deeper = level + 1; deeper < end; deeper++)
				deeper->frame = 0;
			return level;
		}
	}
	return NULL;
}

/* The fences order these stores with the lanes' for this thread's own signal handlers. */
static inline void level_enter(struct level *level, uintptr_t frame)
{
	level->frame = frame;
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void level_leave(struct level *level)
{
	atomic_signal_fence(memory_order_seq_cst);
	level->frame = 0;
}

/* Returns the stamp for a record at the lane's cursor, or 0 if it is lost. The stamp comes before
 * the check: a handler that raises between the two retires the lane, so time never runs back. */
static inline uint64_t reserve(struct thread *thread, struct level *level, unsigned listener,
			       unsigned event, size_t size)
{
	uint64_t stamp = agent_stamp();
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(lane_has_room(&level->lanes[listener], size)))
		return stamp;
	return lane_renew(thread, level, listener, event, size);
}

static void write_record(struct thread *thread, struct level *level, unsigned listener,
			 const struct record *record, const struct abi_registers *registers)
{
	size_t size = record->size, extent = 0, go_extent = 0;
	struct abi_goroutine goroutine;
	struct appendix *appendix = NULL;
	if (registers) {
		size_t limit = agent.control->listeners[listener].settings.stack_limit;
		limit = limit < ABI_STACK_LIMIT ? limit : ABI_STACK_LIMIT;
		extent = stack_extent(registers->sp, limit);
		appendix = appendix_take(listener, registers->sp, extent);
		size_t added = appendix ? appendix_size(appendix) : 0;
		limit = limit < ABI_STACK_LIMIT - added ? limit : ABI_STACK_LIMIT - added;
		extent = extent < limit ? extent : limit;
		go_extent = go_stack_find(&goroutine, thread->tid, limit - extent);
		size += sizeof(struct abi_stack) + extent + go_extent + added;
	}
	uint64_t stamp = reserve(thread, level, listener, record->event, size);
	if (!stamp) {
		if (appendix)
			appendix_give_back(appendix, false);
		return;
	}
	struct lane *lane = &level->lanes[listener];
	record_write(record, stamp, (uint64_t *)lane->cursor);
	uint8_t *end = lane->cursor + record->size;
	if (registers) {
		struct abi_stack *stack = (struct abi_stack *)end;
		stack->registers = *registers;
		stack_copy(stack, thread->tid, registers->sp, extent);
		if (go_extent)
			go_stack_append(stack, thread->tid, goroutine);
		if (appendix)
			appendix_write(appendix, stack);
		end = (uint8_t *)(stack + 1) + stack->size;
	}
	lane_publish(lane, end);
	if (appendix)
		appendix_give_back(appendix, true);
}

static __attribute__((noinline)) void raise_any(unsigned event, const uint64_t *words,
						uintptr_t frame)
{
	if (event >= shape_count || shapes[event].role == ROLE_UNKNOWN || !chunks_are_ready(event))
		return;
	struct record record;
	record_measure(&record, event, words);
	/* In this order, a listener that arrives meanwhile gets the event one way or the other. */
	if (shape_is_kept(&shapes[event]))
		state_apply(&record);
	unsigned listeners = agent_listeners_of(event);
	if (!listeners)
		return;
	if (record.size > ABI_RECORD_LIMIT) {
		chunks_count_loss(listeners, event, ABI_LOSS_TOO_LARGE);
		return;
	}

	struct thread *thread = thread_get();
	struct level *level = thread ? find_level(thread, frame) : NULL;
	if (!level) {
		chunks_count_loss(listeners, event, thread ? ABI_LOSS_NESTED : ABI_LOSS_NO_MEMORY);
		return;
	}
	struct abi_registers registers;
	bool has_stack = shapes[event].role == ROLE_STACK;
	if (has_stack)
		abi_read_registers(&registers);
	level_enter(level, frame);
	for (; listeners; listeners &= listeners - 1)
		write_record(thread, level, __builtin_ctz(listeners), &record,
			     has_stack ? &registers : NULL);
	level_leave(level);
	thread_put(thread);
}

static inline void write_flat(struct lane *lane, unsigned event, uint64_t stamp,
			      const uint64_t *words, size_t size)
{
	uint64_t *to = (uint64_t *)lane->cursor;
	to[0] = record_head(event, stamp);
#pragma GCC unroll 6
	for (size_t i = 0; i < ABI_FIELD_LIMIT; i++) {
		if (size <= (1 + i) * sizeof(*to))
			break;
		to[1 + i] = words[i];
	}
	lane_publish(lane, (uint8_t *)to + size);
}

/* A word for each field, at the thread's first level, which has been entered. */
static __attribute__((noinline)) void raise_flat(unsigned event, const uint64_t *words)
{
	struct thread *thread = current_thread;
	struct level *level = &thread->levels[0];
	unsigned listeners = chunks_are_ready(event) ? agent_listeners_of(event) : 0;
	for (; listeners; listeners &= listeners - 1) {
		unsigned listener = __builtin_ctz(listeners);
		uint64_t stamp = reserve(thread, level, listener, event, flat_sizes[event]);
		if (stamp)
			write_flat(&level->lanes[listener], event, stamp, words, flat_sizes[event]);
	}
	level_leave(level);
}

/* Serves the common case with no call: a word for each field, one listener, and room for it. */
void profd_raise_words(unsigned event, const uint64_t *words)
{
	uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
	struct thread *thread = current_thread;
	if (unlikely(event >= ABI_EVENT_LIMIT || !flat_sizes[event] || !thread ||
		     thread->levels[0].frame)) {
		raise_any(event, words, frame);
		return;
	}

	level_enter(&thread->levels[0], frame);
	/* Through the site's own mapping: AMD's first cache holds a line under one address only. */
	unsigned listeners = __atomic_load_n(&profd_listeners[event], __ATOMIC_ACQUIRE);
	if (likely(listeners && !(listeners & (listeners - 1)) && listeners <= ALL_LISTENERS &&
		   agent.clock == ABI_CLOCK_CYCLES &&
		   atomic_load_explicit(agent.is_own, memory_order_acquire))) {
		struct lane *lane = &thread->levels[0].lanes[__builtin_ctz(listeners)];
		/* Before the check, as in reserve(). */
		uint64_t stamp = abi_read_cycles();
		atomic_signal_fence(memory_order_seq_cst);
		if (likely(lane_has_room(lane, flat_sizes[event]))) {
			write_flat(lane, event, stamp, words, flat_sizes[event]);
			level_leave(&thread->levels[0]);
			return;
		}
	}
	raise_flat(event, words);
}

void profd_counter(const char *name, double value)
{
	PROFD_RAISE(counter, name, value);
}

uint64_t profd_clock(void)
{
	return unlikely(agent.has_no_clock) ? 0 : agent_stamp();
}

unsigned profd_listener_count(unsigned event)
{
	if (event >= ABI_EVENT_LIMIT || !agent_ready())
		return 0;
	return __builtin_popcount(agent_listeners_of(event));
}

uint64_t profd_allocation_interval(unsigned event)
{
	/* Without memory of its own the process still samples, so that its losses are counted. */
	if (event >= ABI_EVENT_LIMIT || !(agent_ready() || (agent.loss_cause && agent.control)))
		return 0;
	uint64_t shortest = 0;
	for (unsigned rest = agent_listeners_of(event); rest; rest &= rest - 1) {
		uint64_t interval =
			agent.control->listeners[__builtin_ctz(rest)].settings.allocation_interval;
		if (interval && (!shortest || interval < shortest))
			shortest = interval;
	}
	return shortest;
}
