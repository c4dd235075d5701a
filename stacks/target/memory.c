/* process_vm_readv(), or a descriptor that stands in for the right to call it. */
#include "stacks/target/memory.h"

#include <sys/uio.h>
#include <unistd.h>

/* Like that right, it belongs to the whole process. */
static int given_memory = -1;

void process_memory_use(int descriptor)
{
	given_memory = descriptor;
}

ssize_t process_memory_read(pid_t tid, uint64_t address, void *to, size_t size)
{
	if (given_memory >= 0)
		return pread(given_memory, to, size, (off_t)address);
	struct iovec here = { to, size };
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	struct iovec there = { (void *)address, size };
	return process_vm_readv(tid, &here, 1, &there, 1, 0);
}
