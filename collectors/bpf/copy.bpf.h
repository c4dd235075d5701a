/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Chooses and copies the stack bytes that the host needs to finish a walk. */
#pragma once

#include "collectors/bpf/walk.bpf.h"

#define LARGEST_COPY (1u << 20)
/* What a copy may hold before it is rounded to pages. */
#define LARGEST_STACK (LARGEST_COPY - 2 * STACK_PAGE)
/* For a stack whose end is not known, or too far. */
#define BLIND_COPY (128u << 10)

/* The first thread's stack ends where it began. Thread libraries put the others' below the TLS.
 * Go's TLS lies among the goroutines' stacks. */
static __always_inline uint64_t stack_size_above(const struct walk *walk, bool is_poll, uint64_t sp)
{
	uint64_t tls = task_thread_pointer(walk->task), first_word = 0;
	uint64_t to_start = walk->task->mm->start_stack - sp;
	if (to_start < tls - sp)
		return to_start;
	read_user(walk, is_poll, &first_word, sizeof(first_word), tls);
	return thread_pointer_is_from_libc(tls, first_word) ? tls - sp : to_start;
}

static __always_inline struct stack_pages pages_above(uint64_t sp, uint64_t size)
{
	uint64_t start = (sp - RED_ZONE_SIZE) & -(uint64_t)STACK_PAGE;
	return (struct stack_pages){ start,
				     (sp + size - start + STACK_PAGE) & -(uint64_t)STACK_PAGE };
}

/* The stack pointer that the signal interrupted, from the frame that lies highest; or 0. This only
 * chooses what is copied: the walk finds the frame by itself. */
static __always_inline uint64_t sp_before_signal(const struct walk *walk, bool is_poll,
						 uint64_t bottom, uint64_t top)
{
	uint64_t frame = top & -(uint64_t)SIGNAL_FRAME_ALIGNMENT, word = 0;
	for (int i = 0; i < LARGEST_SIGNAL_FRAME / SIGNAL_FRAME_ALIGNMENT && word != bottom; i++) {
		frame -= SIGNAL_FRAME_ALIGNMENT;
		read_user(walk, is_poll, &word, sizeof(word), frame + SIGNAL_FRAME_STACK);
	}
	if (word != bottom)
		return 0;
	read_user(walk, is_poll, &word, sizeof(word), frame + SIGNAL_FRAME_SP);
	return word;
}

/* A handler on an alternate stack has its callers on another. */
static __always_inline bool plan_two_copies(const struct walk *walk, bool is_poll)
{
	struct walker *walker = walk->walker;
	uint64_t bottom = walk->task->sas_ss_sp, top = bottom + walk->task->sas_ss_size;
	uint64_t sp = walker->record.sp;
	if (walker->cursor.sp < bottom || walker->cursor.sp >= top || top - sp > LARGEST_STACK / 4)
		return false;
	uint64_t earlier_sp = sp_before_signal(walk, is_poll, bottom, top);
	if (!earlier_sp)
		return false;
	uint64_t size = stack_size_above(walk, is_poll, earlier_sp);
	restart_walk(walker);
	walker->details.copies[0] = pages_above(sp, top - sp);
	walker->details.copies[1] =
		pages_above(earlier_sp, size <= LARGEST_STACK / 2 ? size : BLIND_COPY);
	return true;
}

static __always_inline void plan_one_copy(const struct walk *walk, bool is_poll)
{
	struct walker *walker = walk->walker;
	uint64_t size = stack_size_above(walk, is_poll, walker->cursor.sp);
	uint64_t walked = walker->cursor.sp - walker->record.sp;
	/* From the top the host has all registers, and owes nothing to tables that may be stale. */
	if (size <= LARGEST_STACK && walked <= LARGEST_STACK - size) {
		size += walked;
		restart_walk(walker);
	} else if (walker->record.user_depth) {
		walker->record.flags |= RECORD_RESUMES;
	}
	walker->details.copies[0] =
		pages_above(walker->cursor.sp, size <= LARGEST_STACK ? size : BLIND_COPY);
}

static __always_inline void plan_copies(const struct walk *walk, bool is_poll)
{
	if (!plan_two_copies(walk, is_poll))
		plan_one_copy(walk, is_poll);
	walk->walker->details.cursor = walk->walker->cursor;
}

/* A page that cannot be read arrives as zeros, which no walk takes for a return address. */
static __always_inline void copy_stacks(const struct walk *walk, bool is_poll,
					struct bpf_dynptr *room, uint32_t offset)
{
	const struct stack_pages *copies = walk->walker->details.copies;
	uint64_t gap = copies[1].start - copies[0].start - copies[0].size;
	for (uint32_t done = 0; done < LARGEST_COPY; done += STACK_PAGE) {
		void *page = bpf_dynptr_data(room, offset + done, STACK_PAGE);
		if (!page)
			return;
		/* A mask, because the verifier would follow both arms of a branch for each page. */
		int64_t is_second = (int64_t)(copies[0].size - done - 1) >> 63;
		barrier_var(is_second);
		read_user(walk, is_poll, page, STACK_PAGE,
			  copies[0].start + done + (gap & is_second));
	}
}
