/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Walks a user stack by the rule tables, as far as they reach. */
#pragma once

#include "collectors/bpf/rules.bpf.h"

#define NO_WINDOW UINT64_MAX
#define FRAMES_IN_A_RUN 12
#define WARMED_FRAMES 48

struct walk {
	struct walker *walker;
	struct task_struct *task;
};

static __always_inline long read_user(const struct walk *walk, bool is_poll, void *to,
				      uint32_t size, uint64_t address)
{
	const void *from = (const void *)address; // NOLINT(performance-no-int-to-ptr)
	return is_poll ? bpf_copy_from_user_task(to, size, from, walk->task, 0)
		       : bpf_probe_read_user(to, size, from);
}

static __always_inline uint64_t *window_word(struct walker *walker, uint64_t address)
{
	return &walker->window[address % STACK_PAGE / sizeof(uint64_t)];
}

static __always_inline bool window_holds(const struct walker *walker, uint64_t address)
{
	uint64_t start = walker->window_start;
	return address >= start && !((address ^ start) & ~(uint64_t)(STACK_PAGE - 8));
}

static __always_inline bool read_from_window(void *data, uint64_t address, uint64_t *word)
{
	struct walker *walker = data;
	if (!window_holds(walker, address))
		return false;
	*word = *window_word(walker, address);
	return true;
}

/* A read costs far more than its bytes, so each takes all that is left of its page. */
static __always_inline bool move_window(struct walker *walker, struct task_struct *task,
					bool is_poll, uint64_t address)
{
	uint64_t size = STACK_PAGE - (address & (STACK_PAGE - 8));
	bool is_read = address % 8 == 0 && !read_user(&(struct walk){ walker, task }, is_poll,
						      window_word(walker, address), size, address);
	walker->window_start = is_read ? address : NO_WINDOW;
	return is_read;
}

/* A function of its own is verified once, and the time to load a program grows with its size. */
__noinline int move_own_window(struct walker *walker, uint64_t address)
{
	return walker && move_window(walker, 0, false, address);
}

static __always_inline bool read_word(const struct walk *walk, bool is_poll, uint64_t address,
				      uint64_t *word)
{
	struct walker *walker = walk->walker;
	if (!window_holds(walker, address) &&
	    !(is_poll ? move_window(walker, walk->task, true, address)
		      : move_own_window(walker, address)))
		return false;
	*word = *window_word(walker, address);
	return true;
}

static __always_inline bool read_in_interrupt(void *walk, uint64_t address, uint64_t *word)
{
	return read_word(walk, false, address, word);
}

static __always_inline bool read_in_poll(void *walk, uint64_t address, uint64_t *word)
{
	return read_word(walk, true, address, word);
}

/* Go's records of its threads lie outside the stack, so these leave the window where it is. */
static __always_inline bool peek_in_interrupt(void *walk, uint64_t address, uint64_t *word)
{
	return !read_user(walk, false, word, sizeof(*word), address);
}

static __always_inline bool peek_in_poll(void *walk, uint64_t address, uint64_t *word)
{
	return !read_user(walk, true, word, sizeof(*word), address);
}

static __always_inline uint64_t depth_of(const struct stack_record *record)
{
	return (uint64_t)record->kernel_depth + record->user_depth;
}

static __always_inline void keep_address(struct walker *walker, uint64_t address, uint64_t sp)
{
	struct stack_record *record = &walker->record;
	uint64_t depth = depth_of(record);
	barrier_var(depth);
	walker->addresses[depth % DEEPEST_STACK] = address;
	if (walker->has_runtime) {
		walker->sps[record->user_depth % DEEPEST_STACK] = sp;
		walker->is_in_runtime |= address - walker->runtime_start < walker->runtime_size;
	}
	record->user_depth++;
}

static __always_inline void keep_frame(struct walker *walker, uint64_t address, uint64_t sp,
				       struct rule rule)
{
	keep_address(walker, address, sp);
	walker->record.rules_hash = rule_hash(walker->record.rules_hash, rule);
}

/* Most frames have a cached rule and lie in the window. They are walked with no call at all, since
 * the kernel's guards against speculation make each return cost more than a frame. */
__noinline int walk_plain_frames(struct walker *walker)
{
	for (int i = 0; walker && i < FRAMES_IN_A_RUN; i++) {
		uint64_t address = cursor_address(&walker->cursor), key = address ^ walker->salt;
		const struct cached_rule *cached = cache_entry(walker, key);
		struct rule rule = cached->rule;
		uint64_t sp = walker->cursor.sp;
		if (cached->key != key || depth_of(&walker->record) >= settings.max_depth ||
		    rule.kind < RULE_CFA_FROM_SP || rule.kind > RULE_FRAME_POINTER ||
		    step_by_rule(&walker->cursor, rule, read_from_window, walker))
			break;
		keep_frame(walker, address, sp, rule);
	}
	return 0;
}

/* A frame is kept only once it is left behind, so the cursor is where the host would go on. */
static __always_inline long walk_frames(struct walk *walk, word_reader *read, word_reader *peek)
{
	struct walker *walker = walk->walker;
	struct stack_record *record = &walker->record;
	if (depth_of(record) >= settings.max_depth) {
		record->end = WALK_TOO_DEEP;
		return 1;
	}
	uint64_t ip = walker->cursor.ip, sp = walker->cursor.sp;
	uint64_t address = cursor_address(&walker->cursor);
	struct rule rule = rule_for(walker, address);
	if (rule_is_for_runtime(rule))
		walker->go.thread_pointer = task_thread_pointer(walk->task);
	enum walk_end end = rule_is_for_runtime(rule)
				    ? go_step(&walker->cursor, &walker->go, rule, peek, walk)
				    : step_by_rule(&walker->cursor, rule, read, walk);
	if (end != WALK_GOES_ON && end != WALK_REACHED_ROOT && !settings.frame_pointers_only)
		return 1;
	keep_frame(walker, rule.kind == RULE_SIGNAL ? ip : address, sp, rule);
	record->end = end;
	if (end == WALK_GOES_ON && !settings.frame_pointers_only)
		walk_plain_frames(walker);
	return end != WALK_GOES_ON;
}

static long walk_frames_in_interrupt(uint32_t index, struct walk *walk)
{
	return walk_frames(walk, read_in_interrupt, peek_in_interrupt);
}

static long walk_frames_in_poll(uint32_t index, struct walk *walk)
{
	return walk_frames(walk, read_in_poll, peek_in_poll);
}

/* The walk would wait for each cold line of the cache in turn. The last stack tells which it will
 * need, and loads that depend on nothing wait side by side. */
__noinline int warm_cache(struct walker *walker)
{
	if (!walker)
		return 0;
	uint64_t depth = depth_of(&walker->record), salt = walker->salt;
	for (uint32_t i = 1; i < WARMED_FRAMES && i < depth; i++)
		(void)*(volatile uint64_t *)&cache_entry(walker, walker->addresses[i] ^ salt)->key;
	return 0;
}

static __always_inline void begin_native_walk(struct walker *walker, bool has_tables)
{
	struct stack_record *record = &walker->record;
	record->rules_hash = 0;
	record->end = WALK_GOES_ON;
	walker->is_in_runtime = false;
	if (has_tables)
		record->stamp = walker->process.stamp;
	walker->window_start = NO_WINDOW;
}

static __always_inline void walk_native_frames(struct walk *walk, bool is_poll)
{
	bpf_loop(settings.max_depth + 1, is_poll ? walk_frames_in_poll : walk_frames_in_interrupt,
		 walk, 0);
}
