/* Reads memory for the readers, and tells a thread by its thread library's record. */
#include "stacks/runtimes/managed/source.h"

#include <glib.h>

#include "arch/machine.h"

bool managed_read(struct managed_source *source, void *to, uint64_t size, uint64_t address)
{
	if (target_memory_read(source->memory, address, to, size))
		return true;
	memset(to, 0, size);
	return false;
}

static uint64_t *guess_for(const struct managed_source *source, const struct managed_walk *walk,
			   uint64_t thread)
{
	return &source->guesses[identity_mix(walk->process_salt, thread) % STATE_GUESSES];
}

uint64_t managed_guess_state(const struct managed_source *source, const struct managed_walk *walk)
{
	return *guess_for(source, walk, walk->thread_pointer ?: (uint64_t)source->own_tid);
}

bool managed_is_own_thread(struct managed_source *source, const struct managed_walk *walk,
			   uint64_t state, uint64_t thread_pointer)
{
	if (walk->thread_pointer) {
		*guess_for(source, walk, thread_pointer) = state;
		return thread_pointer == walk->thread_pointer;
	}
	static const uint16_t offsets[] = { THREAD_ID_OFFSETS };
	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
		pid_t tid;
		if (!managed_read(source, &tid, sizeof(tid), thread_pointer + offsets[i]) || !tid)
			continue;
		*guess_for(source, walk, (uint64_t)tid) = state;
		if (tid == source->own_tid)
			return true;
	}
	return false;
}
