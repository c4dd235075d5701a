/* Reads of a target's memory, and a small cache in front of them. */
#include "stacks/runtimes/jit/target_code.h"

#include <sys/stat.h>

#include "arch/machine.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/memory.h"
#include "stacks/target/root_folder.h"

#define PAGE_COUNT 64
/* Of the next page, so that an instruction on the border is whole. */
#define OVERLAP 16

struct page {
	uint64_t address, read_time;
	size_t size;
	uint8_t bytes[SMALLEST_PAGE + OVERLAP];
};

struct open_file {
	int fd;
	uint64_t inode;
};

struct target_code {
	struct process *process;
	/* The assembly is the one that was needed last. */
	struct open_file given, assembly;
	struct page *pages[PAGE_COUNT];
};

static void replace_file(struct open_file *file, int fd)
{
	descriptor_close(&file->fd);
	struct stat status;
	*file = (struct open_file){ fd, fstat(fd, &status) == 0 ? status.st_ino : 0 };
}

struct target_code *target_code_new(struct process *process)
{
	struct target_code *code = g_new(struct target_code, 1);
	*code = (struct target_code){ .process = process, .given.fd = -1, .assembly.fd = -1 };
	return code;
}

void target_code_free(struct target_code *code)
{
	replace_file(&code->given, -1);
	replace_file(&code->assembly, -1);
	for (size_t i = 0; i < PAGE_COUNT; i++)
		g_free(code->pages[i]);
	g_free(code);
}

void target_code_give_file(struct target_code *code, int fd)
{
	replace_file(&code->given, fd);
}

int target_code_file(struct target_code *code, uint64_t address, uint64_t *offset)
{
	struct process *process = code->process;
	const struct mapping *mapping =
		address_space_find(&process->space, (struct process_address){ address });
	if (!mapping || !mapping->file.path)
		return -1;
	*offset = mapping->file_offset + (address - mapping->file.start.value);
	if (!g_str_has_suffix(mapping->file.path, ".dll"))
		return code->given.inode == mapping->file.inode ? code->given.fd : -1;
	if (code->assembly.inode != mapping->file.inode)
		replace_file(&code->assembly,
			     open_regular_file(root_folder_descriptor(process->root),
					       mapping->file.path));
	return code->assembly.inode == mapping->file.inode ? code->assembly.fd : -1;
}

static ssize_t read_some(struct target_code *code, uint64_t address, void *to, size_t size)
{
	struct target_memory *memory = code->process->memory;
	ssize_t done = (ssize_t)memory->read(memory, address, to, size);
	uint64_t offset;
	int fd = done ? -1 : target_code_file(code, address, &offset);
	return fd < 0 ? done : pread(fd, to, size, (off_t)offset);
}

bool target_code_read(struct target_code *code, uint64_t address, void *to, size_t size)
{
	return read_some(code, address, to, size) == (ssize_t)size;
}

const uint8_t *target_code_at(struct target_code *code, uint64_t address, uint64_t time,
			      size_t *available)
{
	uint64_t offset = address % SMALLEST_PAGE, start = address - offset;
	struct page **slot = &code->pages[start / SMALLEST_PAGE % PAGE_COUNT];
	struct page *page = *slot = *slot ?: g_new0(struct page, 1);
	if (page->address != start || page->read_time < time) {
		page->read_time = clock_now();
		ssize_t size = read_some(code, start, page->bytes, sizeof(page->bytes));
		if (size > 0 || page->address != start)
			page->size = MAX(size, 0);
		page->address = start;
	}
	if (offset >= page->size)
		return NULL;
	*available = page->size - offset;
	return page->bytes + offset;
}
