/* The kinds of memory that need no process. */
#include "stacks/target/memory.h"

#include <glib.h>
#include <unistd.h>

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
	struct copied_memory *copy = (struct copied_memory *)memory;
	for (size_t i = 0; i < G_N_ELEMENTS(copy->ranges); i++) {
		if (memory_range_holds(&copy->ranges[i], address, size)) {
			memory->window = copy->ranges[i];
			copy->has_read_others |= i > 0;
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

static size_t read_buffered(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	struct buffered_memory *buffer = (struct buffered_memory *)memory;
	struct target_memory *source = buffer->source;
	const size_t half = sizeof(buffer->bytes) / 2;
	if (size > half)
		return source->read(source, address, to, size);
	uint64_t start = address - address % half;
	size_t done = source->read(source, start, buffer->bytes, sizeof(buffer->bytes));
	memory->window = (struct memory_range){ start, done, buffer->bytes };
	return read_window(memory, address, to, size);
}

struct target_memory *buffered_memory_open(struct buffered_memory *buffer,
					   struct target_memory *source)
{
	buffer->memory = (struct target_memory){ .read = read_buffered };
	buffer->source = source;
	return &buffer->memory;
}

static size_t read_descriptor(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	int descriptor = ((struct descriptor_memory *)memory)->descriptor;
	ssize_t done = pread(descriptor, to, size, (off_t)address);
	return MAX(done, 0);
}

struct target_memory *descriptor_memory_open(struct descriptor_memory *file, int descriptor)
{
	*file = (struct descriptor_memory){ { .read = read_descriptor }, descriptor };
	return &file->memory;
}
