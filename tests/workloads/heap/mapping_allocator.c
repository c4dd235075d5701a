/* An allocator that profd does not know. It maps each block by itself, behind a header with its
 * size. With -DPAGES_ONLY or -DBLOCKS_ONLY, it is one of two libraries. */
#include <string.h>
#include <sys/mman.h>

#define HEADER 16

size_t *take_pages(size_t size);

#ifndef BLOCKS_ONLY
__attribute__((noinline)) size_t *take_pages(size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return start == MAP_FAILED ? NULL : start;
}
#endif

#ifndef PAGES_ONLY
void *malloc(size_t size)
{
	size_t *start = take_pages(size + HEADER);
	*start = size;
	return (char *)start + HEADER;
}

void free(void *block)
{
	size_t *start = block ? (size_t *)((char *)block - HEADER) : NULL;
	if (start)
		munmap(start, *start + HEADER);
}

void *calloc(size_t count, size_t size)
{
	size_t *start = take_pages(count * size + HEADER);
	*start = count * size;
	return (char *)start + HEADER;
}

void *realloc(void *block, size_t size)
{
	void *fresh = malloc(size);
	size_t old_size = block ? *(size_t *)((char *)block - HEADER) : 0;
	if (block)
		memcpy(fresh, block, old_size < size ? old_size : size);
	free(block);
	return fresh;
}
#endif
