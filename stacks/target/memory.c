/* Reads copies, and live processes by process_vm_readv() or a descriptor that stands in for it. */
#include "stacks/target/memory.h"

#include <glib.h>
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

static size_t read_window(const struct target_memory *memory, uint64_t address, void *to,
			  size_t size)
{
	uint64_t offset = address - memory->window.start;
	if (offset >= memory->window.size)
		return 0;
	size = MIN(size, memory->window.size - offset);
	memcpy(to, memory->window.bytes + offset, size);
	return size;
}

static size_t read_copy(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	const struct copied_memory *copy = (struct copied_memory *)memory;
	for (size_t i = 0; i < G_N_ELEMENTS(copy->ranges); i++) {
		if (memory_range_holds(&copy->ranges[i], address, size)) {
			memory->window = copy->ranges[i];
			break;
		}
	}
	return read_window(memory, address, to, size);
}

struct target_memory *copied_memory_open(struct copied_memory *copy)
{
	copy->memory = (struct target_memory){ read_copy, copy->ranges[0] };
	return &copy->memory;
}

static size_t read_live(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	struct live_memory *live = (struct live_memory *)memory;
	const size_t half = sizeof(live->bytes) / 2;
	if (size > half) {
		ssize_t done = process_memory_read(live->tid, address, to, size);
		return MAX(done, 0);
	}
	uint64_t start = address - address % half;
	ssize_t done = process_memory_read(live->tid, start, live->bytes, sizeof(live->bytes));
	memory->window = (struct memory_range){ start, MAX(done, 0), live->bytes };
	return read_window(memory, address, to, size);
}

struct target_memory *live_memory_open(struct live_memory *live, pid_t tid)
{
	live->memory = (struct target_memory){ .read = read_live };
	live->tid = tid;
	return &live->memory;
}
