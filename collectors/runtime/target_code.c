/* Reads of a target's memory, and a small cache in front of them. */
#include "collectors/runtime/target_code.h"

#include <errno.h>

#include "collectors/clock.h"
#include "collectors/process/memory.h"

#define PAGE 4096
#define PAGE_COUNT 64
/* Of the next page, so that an instruction on the border is whole. */
#define OVERLAP 16

struct page {
	uint64_t address, read_time;
	size_t size;
	uint8_t bytes[PAGE + OVERLAP];
};

struct code_pages {
	const struct process *process;
	struct page *pages[PAGE_COUNT];
};

static ssize_t read_some(const struct process *process, uint64_t address, void *to, size_t size)
{
	if (process->has_ended)
		return -1;
	ssize_t done = process_memory_read(process->pid, address, to, size);
	pid_t tid = done < 0 && errno == ESRCH ? procfs_live_thread(process->pid) : 0;
	return tid ? process_memory_read(tid, address, to, size) : done;
}

bool target_code_read(const struct process *process, uint64_t address, void *to, size_t size)
{
	return read_some(process, address, to, size) == (ssize_t)size;
}

struct code_pages *code_pages_new(const struct process *process)
{
	struct code_pages *pages = g_new0(struct code_pages, 1);
	pages->process = process;
	return pages;
}

void code_pages_free(struct code_pages *pages)
{
	for (size_t i = 0; i < PAGE_COUNT; i++)
		g_free(pages->pages[i]);
	g_free(pages);
}

const uint8_t *code_pages_at(struct code_pages *pages, uint64_t address, uint64_t time,
			     size_t *available)
{
	uint64_t offset = address % PAGE, start = address - offset;
	struct page **place = &pages->pages[start / PAGE % PAGE_COUNT];
	struct page *page = *place = *place ?: g_new0(struct page, 1);
	if (page->address != start || page->read_time < time) {
		page->read_time = clock_now();
		ssize_t size = read_some(pages->process, start, page->bytes, sizeof(page->bytes));
		if (size > 0 || page->address != start)
			page->size = MAX(size, 0);
		page->address = start;
	}
	if (offset >= page->size)
		return NULL;
	*available = page->size - offset;
	return page->bytes + offset;
}
