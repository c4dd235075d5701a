/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Chooses and copies the memory that the host needs to finish a walk.
 *
 * The callers may lie on other stacks, and without rules nothing says where. So the registers and
 * the stack are searched for pointers to stacks. That only chooses what is copied: the host's walk
 * finds each frame by its rule. */
#pragma once

#include "collectors/bpf/walk.bpf.h"

#define LESSER(a, b) ((a) < (b) ? (a) : (b))

#define LARGEST_COPY (1u << 20)
/* What a copy may hold before it is rounded to pages. */
#define LARGEST_STACK (LARGEST_COPY - 2 * STACK_PAGE)
/* For a stack whose end is not known, or too far: the first two, and any other. */
#define BLIND_COPY (128u << 10)
#define SMALL_COPY (16u << 10)
#define MOST_SEARCH_STEPS 8192
/* For each range that is searched; far fewer in Go, whose m tells the most. */
#define MOST_PROBES 192
/* A smaller number is seldom an address, and a read that fails is slow. */
#define LOWEST_STACK (4u << 20)
/* Most programs have one stack. Until the host has found otherwise, each CPU spends only so much on
 * a program: one for each probe and each 16 words. Searches that find a stack cost little, and only
 * once in 2^23 ns, so that at any frequency the credit lasts a second, until the host has seen it.
 */
#define SEARCH_CREDIT 1024
#define COST_OF_A_FIND 8
#define FIND_PERIOD_SHIFT 23
/* libc's record of a thread lies at the thread pointer, and takes at most so many words. */
#define THREAD_RECORD_WORDS (STACK_PAGE / 8u)
#define SMALLEST_THREAD_STACK (2u << 10)
/* Go gives each thread a signal stack from its own heap, which starts below GO_HEAP_LIMIT. */
#define GO_SIGNAL_STACK (32u << 10)
#define GO_HEAP_LIMIT (1ull << 46)
/* How far from that stack a g is taken to be in the same heap. The first lies in the program. */
#define GO_HEAP_REACH (64ull << 30)
#define GO_PROGRAM_REACH (1u << 30)

static __always_inline bool range_holds(const struct word_range *range, uint64_t address)
{
	return address >= range->start && address < range->end;
}

/* 0 where it is not known, or too far. */
__noinline uint64_t stack_end(const struct stack_search *search, uint64_t sp)
{
	if (!search)
		return 0;
	if (range_holds(&search->alternate, sp))
		return search->alternate.end;
	return search->own_end - sp <= search->own_size ? search->own_end : 0;
}

__noinline uint32_t copied_size(const struct record_details *details)
{
	uint32_t size = 0;
	for (int i = 0; details && i < MOST_COPIES; i++)
		size += details->copies[i].size;
	return size;
}

/* Copies that end alike are of one stack. The first never grows: nothing below it is in use.
 * Returns whether more is copied now. */
__noinline int add_copy(struct record_details *details, uint64_t start, uint64_t end)
{
	uint64_t room = LARGEST_COPY - copied_size(details);
	start = (start - RED_ZONE_SIZE) & -(uint64_t)STACK_PAGE;
	end = (end + STACK_PAGE - 1) & -(uint64_t)STACK_PAGE;
	for (int i = 0; details && i < MOST_COPIES; i++) {
		struct stack_pages *copy = &details->copies[i];
		if (copy->size && copy->start + copy->size != end)
			continue;
		if (copy->size && (i == 0 || copy->start - start - 1 >= room))
			break;
		*copy = (struct stack_pages){ start, LESSER(end - start, copy->size + room) };
		return true;
	}
	return false;
}

static __always_inline void add_search(struct stack_search *search, uint64_t start, uint64_t end)
{
	if (search->count < MOST_SEARCHES)
		search->ranges[search->count++ % MOST_SEARCHES] = (struct word_range){ start, end };
}

/* A way to another stack lies near the outer end, if that is known. */
__noinline int add_stack(struct walker *walker, uint64_t sp, uint64_t blind_size)
{
	if (!walker)
		return 0;
	uint64_t end = stack_end(&walker->search, sp);
	uint64_t size = LESSER(end ? end - sp : blind_size, SMALL_COPY);
	uint64_t start = (end ? end - size : sp) & -8ull;
	if (add_copy(&walker->details, sp, end ?: sp + blind_size))
		add_search(&walker->search, start, start + size);
	return 0;
}

/* Whether only a read can tell if @word leads to a stack. If not, it does, and that is copied. */
__noinline int is_unknown(struct walker *walker, uint64_t word)
{
	if (!walker)
		return false;
	struct stack_search *search = &walker->search;
	for (uint32_t i = 0; i < MOST_SEARCHES && i < search->count; i++)
		if (range_holds(&search->ranges[i], word))
			return word == search->seeds.g;
	if (!stack_end(search, word))
		return true;
	add_stack(walker, word, 0);
	return false;
}

/* Takes the next address in the program's code out of the probe; 0 after the last. */
__noinline uint64_t take_code_address(struct stack_search *search)
{
	for (int i = 0; search && i < PROBE_WORDS; i++) {
		uint64_t word = search->probe[i];
		if (word - search->code_start < search->code_size) {
			search->probe[i] = 0;
			return word;
		}
	}
	return 0;
}

/* The probe holds @g, which runs on this thread. Its m leads the search to the thread's others. */
__noinline int add_goroutine(struct walker *walker, uint64_t g)
{
	if (!walker)
		return 0;
	struct record_details *details = &walker->details;
	struct stack_search *search = &walker->search;
	uint64_t bottom = search->probe[0], top = search->probe[GO_G_STACK_TOP / 8];
	uint64_t sp = search->probe[GO_G_SAVED_SP / 8], m = search->probe[GO_G_M / 8];
	if (search->sp >= bottom && top - search->sp < LARGEST_STACK / 2 &&
	    !stack_end(search, search->sp)) {
		details->copies[0].size = 0;
		add_copy(details, search->sp, top);
		if (!search->m)
			search->ranges[0].end = LESSER(search->ranges[0].end, top);
	}
	/* While its stack moves, the stack pointer may lie in the other. */
	if (sp && (sp < bottom || sp >= top))
		add_copy(details, sp, sp + SMALL_COPY);
	/* The stack pointer is not saved for a signal or the vDSO, and may be lower by now. */
	sp = sp >= bottom && sp < top ? sp : top;
	add_copy(details, sp - LESSER(sp - bottom, SMALL_COPY),
		 stack_end(search, sp) ?: LESSER(top, sp + BLIND_COPY));
	add_copy(details, g, g + GO_RECORD_SIZE);
	if (!search->m) {
		add_copy(details, m, m + GO_RECORD_SIZE);
		add_copy(details, walker->go.thread_pointer, walker->go.thread_pointer);
		/* First, since pointers to other goroutines could use up the copies. */
		add_search(search, search->ranges[0].start, search->ranges[0].end);
		search->ranges[0] = (struct word_range){ m, m + GO_RECORD_SIZE };
		search->index = search->offset = 0;
	}
	search->m = m;
	return 0;
}

static __always_inline bool is_near(uint64_t address, uint64_t other)
{
	return address - other + GO_HEAP_REACH < 2 * GO_HEAP_REACH;
}

/* Whether the last thread-local word is a g, by what the kernel knows. Another program has its
 * signal stack in its data, its heap or its first stack, or among its libraries and libc's TLS. */
static __always_inline bool is_goroutine(const struct stack_search *search, uint64_t g)
{
	uint64_t stack = search->alternate.start;
	return search->alternate.end - stack == GO_SIGNAL_STACK && stack < GO_HEAP_LIMIT &&
	       (stack < search->code_start || stack >= search->heap.end) &&
	       !(search->libc_tls && is_near(stack, search->libc_tls)) &&
	       (is_near(g, stack) || g - search->code_start < GO_PROGRAM_REACH);
}

enum reach { READ_NOTHING, READ_IT, READ_WHERE_IT_LEADS };

/* Outside the heap and Go's records may lie a device, which notices a read. */
__noinline int reach_of(const struct stack_search *search, uint64_t address)
{
	if (!search)
		return READ_NOTHING;
	if ((search->m && !search->index && search->offset) ||
	    (address == search->seeds.g && is_goroutine(search, address)))
		return READ_WHERE_IT_LEADS;
	if (search->probes - search->probes_before >= (search->m ? MOST_PROBES / 8 : MOST_PROBES))
		return READ_NOTHING;
	if (search->has_no_device)
		return READ_WHERE_IT_LEADS;
	return range_holds(&search->heap, address) ? READ_IT : READ_NOTHING;
}

/* Whether @address is a stack pointer, by a return address near it. If not, it may lead to a record
 * that starts with one, as with OCaml's fibers. */
static __always_inline bool probe(struct walk *walk, bool is_poll, uint64_t address)
{
	struct walker *walker = walk->walker;
	struct stack_search *search = &walker->search;
	enum reach reach = reach_of(search, address);
	if (reach == READ_NOTHING)
		return false;
	search->probes++;
	/* The next page may be missing. Linux 6.1 needs this form to bound the shorter size. */
	uint64_t bytes, size = sizeof(search->probe);
	if (read_user(walk, is_poll, search->probe, size, address) && -address % STACK_PAGE < size)
		read_user(walk, is_poll, search->probe, -address % size, address);
	if (reach == READ_WHERE_IT_LEADS &&
	    go_is_running_g(search->probe, search->m, is_poll ? peek_in_poll : peek_in_interrupt,
			    walk)) {
		add_goroutine(walker, address);
		return false;
	}
	search->held_word = search->probe[0];
	/* A stack has the odd pointer to a function, and a table the odd one that follows a call.
	 */
	uint64_t ip;
	int seen = 0, calls = 0;
	for (; seen < 3 && (ip = take_code_address(search)); seen++)
		calls += !read_user(walk, is_poll, &bytes, sizeof(bytes), ip - sizeof(bytes)) &&
			 may_end_in_call(bytes);
	if (calls <= seen / 3) {
		search->holder = address;
		return false;
	}
	/* It ends, at the latest, at a page that was never touched. */
	size = STACK_PAGE;
	while (size < (walker->details.copies[1].size ? SMALL_COPY : BLIND_COPY) &&
	       !read_user(walk, is_poll, &bytes, sizeof(bytes), address + size))
		size += STACK_PAGE;
	add_stack(walker, address, size - address % STACK_PAGE);
	return true;
}

/* A record that has led to a stack is copied too. The search goes through no second record. */
__noinline int settle_holder(struct walker *walker, uint64_t holder, int is_stack)
{
	if (!walker)
		return 0;
	if (is_stack && holder && walker->details.copies[1].size)
		add_copy(&walker->details, holder, holder + sizeof(holder));
	if (holder || walker->search.m)
		walker->search.holder = 0;
	return 0;
}

/* Looks at one word: the one that the last has led to, a register, or the next of a range. */
static __always_inline long search_word(struct walk *walk, bool is_poll)
{
	struct stack_search *search = &walk->walker->search;
	uint64_t word = search->held_word, holder = search->holder;
	search->holder = 0;
	if (!holder && search->seeds_taken < sizeof(search->seeds) / sizeof(word)) {
		word = ((const uint64_t *)&search->seeds)[search->seeds_taken++ % MOST_SEEDS];
	} else if (!holder) {
		const struct word_range *range = &search->ranges[search->index % MOST_SEARCHES];
		bool is_inward = range->end == search->own_end;
		uint64_t address = is_inward ? range->end - sizeof(word) - search->offset
					     : range->start + search->offset;
		search->offset += sizeof(word);
		bool is_inside = search->offset <= range->end - range->start;
		if (!is_inside ||
		    !read_word(walk, is_poll, address & -(uint64_t)STACK_PAGE, &word) ||
		    !read_from_window(walk->walker, address, &word)) {
			/* At a page fault, the innermost pages may be yet to come. */
			search->offset += STACK_PAGE - sizeof(word) - address % STACK_PAGE;
			if (is_inside && !is_inward)
				return 0;
			search->offset = 0;
			search->probes_before = search->probes;
			return ++search->index >= search->count;
		}
	}
	if (word % 8 || word < LOWEST_STACK || !may_be_address(word))
		return 0;
	bool is_stack = !is_unknown(walk->walker, word) || probe(walk, is_poll, word);
	settle_holder(walk->walker, holder, is_stack);
	return 0;
}

static long search_in_interrupt(uint32_t index, struct walk *walk)
{
	return search_word(walk, false);
}

static long search_in_poll(uint32_t index, struct walk *walk)
{
	return search_word(walk, true);
}

/* glibc and musl keep the start and the size of the block that holds a thread's stack and, at its
 * end, its record. Their place differs by version, and no other two words there look like them. */
static long find_stack_block(uint32_t turn, struct walk *walk)
{
	struct stack_search *search = &walk->walker->search;
	uint32_t index = (search->block_index + turn) % THREAD_RECORD_WORDS;
	uint64_t tls = search->libc_tls, address = tls + index * sizeof(tls), start, size;
	if (!read_from_window(walk->walker, address, &start) ||
	    !read_from_window(walk->walker, address + sizeof(tls), &size) || start < LOWEST_STACK ||
	    start > tls - SMALLEST_THREAD_STACK || size >> 32 ||
	    start + size - tls > 2 * STACK_PAGE)
		return 0;
	search->block_index = index;
	search->own_size = LESSER(tls - start - RED_ZONE_SIZE, LARGEST_STACK);
	return 1;
}

/* The first thread's stack ends where it began. Thread libraries put the others' below the TLS.
 * Go's TLS lies among the goroutines' stacks. */
static __always_inline void begin_search(struct walk *walk, bool is_poll)
{
	struct walker *walker = walk->walker;
	struct stack_search *search = &walker->search;
	struct task_struct *task = walk->task;
	uint64_t tls = walker->go.thread_pointer = task_thread_pointer(task), around[2] = { 0 };
	read_user(walk, is_poll, around, sizeof(around), tls - sizeof(*around));
	__builtin_memset(search, 0, offsetof(struct stack_search, seeds));
	search->seeds.g = around[0];
	uint64_t first_end = task->mm->start_stack + sizeof(tls), sp = walker->cursor.sp;
	/* A thread that has forked is the child's first. */
	bool is_first = task->pid == task->tgid && tls - sp > LARGEST_STACK;
	search->libc_tls = thread_pointer_is_from_libc(tls, around[1]) ? tls : 0;
	search->own_end = !is_first && search->libc_tls ? tls : first_end;
	search->alternate =
		(struct word_range){ task->sas_ss_sp, task->sas_ss_sp + task->sas_ss_size };
	search->code_start = task->mm->start_code;
	search->code_size = task->mm->end_code - search->code_start;
	search->heap = (struct word_range){ task->mm->start_brk, task->mm->brk };
	search->own_size = LARGEST_STACK;
	walker->window_start = NO_WINDOW;
	if (search->own_end == tls && read_word(walk, is_poll, tls, around))
		bpf_loop(THREAD_RECORD_WORDS, find_stack_block, walk, 0);
	walker->window_start = NO_WINDOW;
}

static long take_mapping_end(struct task_struct *task, struct vm_area_struct *mapping,
			     uint64_t *end)
{
	*end = mapping->vm_end;
	return 0;
}

/* In the running thread. 0 while its mappings are being changed. */
__noinline uint64_t mapping_end(uint64_t address)
{
	uint64_t end = 0;
	bpf_find_vma(bpf_get_current_task_btf(), address, take_mapping_end, &end, 0);
	return end;
}

/* Whether the mapping above the stack at @sp may be any, as for a coroutine. A process's first
 * thread may be on one that only happens to lie just below its TLS. */
static __always_inline bool may_border_on_device(const struct stack_search *search,
						 struct task_struct *task, uint64_t sp)
{
	uint64_t end = stack_end(search, sp);
	return (!end || (end == search->libc_tls && task->pid == task->tgid)) &&
	       (sp < search->code_start || sp >= search->heap.end) &&
	       !is_goroutine(search, search->seeds.g);
}

/* Sets how far a copy of the cursor's stack may go if its end is not known. A poll cannot ask the
 * kernel: bpf_find_vma() takes no reference to another task's mm. */
static __always_inline void limit_copy(struct walk *walk, bool is_poll)
{
	struct walker *walker = walk->walker;
	struct stack_search *search = &walker->search;
	uint64_t sp = walker->cursor.sp;
	search->limit = UINT64_MAX;
	walker->details.is_cautious = false;
	if (search->has_no_device || !may_border_on_device(search, walk->task, sp))
		return;
	uint64_t end = is_poll ? 0 : mapping_end(sp);
	walker->details.is_cautious = !end;
	search->limit = end ?: (sp | (STACK_PAGE - 1)) + 1;
	if (stack_end(search, sp) > search->limit) {
		search->own_end = walk->task->mm->start_stack + sizeof(sp);
		search->own_size = LARGEST_STACK;
	}
}

/* Those that are shared, or neither writable nor executable. */
static __always_inline uint64_t other_page_count(const struct mm_struct *mm)
{
	return mm->total_vm - mm->data_vm - mm->exec_vm - mm->stack_vm;
}

static __always_inline void charge_search(struct searched_program *program, bool has_found,
					  uint64_t time, uint32_t effort)
{
	uint32_t period = time >> FIND_PERIOD_SHIFT;
	if (!has_found) {
		program->credit -= (int32_t)effort;
	} else if (period != program->period_of_last_find) {
		program->period_of_last_find = period;
		program->credit -= COST_OF_A_FIND;
	}
}

static __always_inline void plan_copies(struct walk *walk, bool is_poll)
{
	struct walker *walker = walk->walker;
	struct record_details *details = &walker->details;
	struct stack_search *search = &walker->search;
	begin_search(walk, is_poll);
	uint64_t mark = details->memory_mark =
		address_rule_salt(other_page_count(walk->task->mm), details->program);
	search->has_no_device = slot(memory_mark_slot(mark)) == mark;
	limit_copy(walk, is_poll);
	details->cursor = walker->cursor;
	details->go = walker->go;
	/* From the top the host has all registers, and owes nothing to tables that may be stale.
	 * But while it is behind, many frames that are walked already would only fill the ring. */
	bool is_behind = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > settings.ring_size / 16;
	uint64_t sp = walker->cursor.sp, first_sp = walker->record.sp, end = stack_end(search, sp);
	uint64_t most_walked = is_behind ? STACK_PAGE : end ? LARGEST_STACK : SMALL_COPY;
	if (stack_end(search, first_sp) == end && sp - first_sp <= most_walked)
		sp = first_sp;
	search->sp = sp;

	uint32_t size = details->code_size = search->code_size;
	struct searched_program *program = &search->programs[size * 0x9e3779b9u >> 24];
	if (program->code_size != size || end != search->own_end)
		*program = (struct searched_program){ size, SEARCH_CREDIT };
	search->is_switching = slot(switching_slot(size)) == size;
	add_stack(walker, sp, LESSER(search->limit - sp, BLIND_COPY));
	/* A program that is being loaded has neither heap nor goroutine. */
	bool is_loading = end == search->own_end && search->heap.start == search->heap.end &&
			  !search->seeds.g;
	if (!search->is_switching && (program->credit <= 0 || is_loading))
		return;
	search->seeds.fp = walker->cursor.fp;
	bpf_probe_read_kernel(&search->seeds.registers, sizeof(struct kernel_registers),
			      &walker->details.registers);
	long words = bpf_loop(MOST_SEARCH_STEPS, is_poll ? search_in_poll : search_in_interrupt,
			      walk, 0);
	if (!search->is_switching && !search->m)
		charge_search(program, details->copies[1].size, walker->record.time,
			      search->probes + (uint32_t)words / 16);
	/* The way back to the thread's own stack may lie beyond the search. */
	if (!end && !search->m)
		add_copy(details, search->own_end - LESSER(search->own_size, SMALL_COPY),
			 search->own_end);
}

__noinline uint64_t copied_address(const struct record_details *details, uint64_t offset)
{
	for (int i = 0; details && i < MOST_COPIES; offset -= details->copies[i++].size)
		if (offset < details->copies[i].size)
			return details->copies[i].start + offset;
	return 0;
}

/* A page that cannot be read arrives as zeros, which no walk takes for a return address. */
static __always_inline void copy_stacks(const struct walk *walk, bool is_poll,
					struct bpf_dynptr *room, uint32_t offset)
{
	for (uint32_t done = 0; done < LARGEST_COPY; done += STACK_PAGE) {
		void *page = bpf_dynptr_data(room, offset + done, STACK_PAGE);
		if (!page)
			return;
		read_user(walk, is_poll, page, STACK_PAGE,
			  copied_address(&walk->walker->details, done));
	}
}
