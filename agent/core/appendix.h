/* Lets the preload library, which sees runtimes come and go, add their frames to each stack. */
#pragma once

#include "agent/abi/managed.h"
#include "agent/core/agent.h"

struct appendix_request {
	uint64_t sp;
	/* How many bytes from there on can be read without a fault; 0 where that is not known. */
	size_t readable;
	uint32_t depth;
	/* Stands for one recording's memory of this process's functions. */
	uint64_t audience;
};

struct appendix {
	const void *codes;
	const struct abi_managed_frame *frames;
	/* All but the seal. */
	struct abi_managed end;
};

/* Both are safe in a signal handler. */
struct appendix_source {
	/* Reads the calling thread. NULL where it has nothing to add. */
	struct appendix *(*take)(const struct appendix_request *request);
	void (*give_back)(struct appendix *appendix, bool is_published);
};

/* Once set, a source stays. */
PROFD_API void profd_appendix_set_source(const struct appendix_source *source);

/* For listener @index, and a stack of @extent bytes from @sp on. NULL where nothing is to be added.
 */
struct appendix *appendix_take(unsigned index, uint64_t sp, size_t extent);
void appendix_give_back(struct appendix *appendix, bool is_published);

static inline size_t appendix_size(const struct appendix *appendix)
{
	return appendix->end.codes_size + appendix->end.frame_count * sizeof(*appendix->frames) +
	       sizeof(appendix->end);
}

void appendix_write(const struct appendix *appendix, struct abi_stack *stack);
