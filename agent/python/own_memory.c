/* Each page costs a walk one system call: a probe, or a copy, which takes ten times as long. */
#include "agent/python/own_memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "agent/core/thread.h"

#define NO_MASK_OPERATION (-1)

void own_memory_forget(struct managed_source *source)
{
	source->is_stable = false;
	memset(source->probed, 0, sizeof(source->probed));
	memset(source->copied, 0, sizeof(source->copied));
}

/* The kernel reads the set of signals before it refuses the operation. */
static const uint8_t *probe_page(struct managed_source *source, uint64_t page)
{
	uint64_t *known = &source->probed[page / SMALLEST_PAGE % PROBED_PAGES];
	if (*known != page && system_call(SYS_rt_sigprocmask, NO_MASK_OPERATION, page, NULL,
					  KERNEL_SIGSET_SIZE) != -EINVAL)
		return NULL;
	*known = page;
	return (const uint8_t *)(uintptr_t)page;
}

static const uint8_t *copy_page(struct managed_source *source, uint64_t page)
{
	size_t index = page / SMALLEST_PAGE % COPIED_PAGES;
	struct iovec to = { source->copies[index], SMALLEST_PAGE };
	struct iovec from = { (void *)(uintptr_t)page, SMALLEST_PAGE };
	if (source->copied[index] != page && system_call(SYS_process_vm_readv, profd_thread_id(),
							 &to, 1, &from, 1, 0) != SMALLEST_PAGE)
		return NULL;
	source->copied[index] = page;
	return to.iov_base;
}

bool managed_read(struct managed_source *source, void *to, uint64_t size, uint64_t address)
{
	for (uint64_t done = 0, part; done < size; done += part) {
		uint64_t offset = (address + done) % SMALLEST_PAGE, page = address + done - offset;
		const uint8_t *bytes = !page		   ? NULL
				       : source->is_stable ? probe_page(source, page)
							   : copy_page(source, page);
		if (!bytes) {
			memset(to, 0, size);
			return false;
		}
		part = size - done < SMALLEST_PAGE - offset ? size - done : SMALLEST_PAGE - offset;
		memcpy((uint8_t *)to + done, bytes + offset, part);
	}
	return true;
}
