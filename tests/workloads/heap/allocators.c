/* Calls an allocator's own entry points. Build it with -DJEMALLOC, -DTCMALLOC or -DMIMALLOC, and
 * that library. Each function but the leaks frees all that it allocates. */
#include <dlfcn.h>
#include <string.h>

#include "tests/workloads/workload.h"

#define MIB ((size_t)1 << 20)

static void *volatile last;
static volatile size_t too_much = SIZE_MAX / 2;

#if defined(JEMALLOC)
void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t xallocx(void *block, size_t size, size_t extra, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
#define OWN_MALLOC "mallocx"
#define own_malloc(size) mallocx(size, 0)
#define own_realloc(block, size) rallocx(block, size, 0)
#define own_free(block) dallocx(block, 0)
#define own_free_sized(block, size) sdallocx(block, size, 0)

/* 6 MiB. Growing in place by that much must fail. */
FRAME static void others(void)
{
	void *block = mallocx(6 * MIB, 0);
	xallocx(block, too_much, 0, 0);
	dallocx(block, 0);
}
#elif defined(TCMALLOC)
void *tc_malloc(size_t size);
void *tc_realloc(void *block, size_t size);
void tc_free(void *block);
void tc_free_sized(void *block, size_t size);
void *tc_newarray(size_t size);
void tc_deletearray_sized(void *block, size_t size);
int tc_posix_memalign(void **block, size_t alignment, size_t size);
#define OWN_MALLOC "tc_malloc"
#define own_malloc tc_malloc
#define own_realloc tc_realloc
#define own_free tc_free
#define own_free_sized tc_free_sized

/* 6 MiB. */
FRAME static void others(void)
{
	void *block;
	tc_deletearray_sized(tc_newarray(2 * MIB), 2 * MIB);
	if (tc_posix_memalign(&block, 64, 4 * MIB) == 0)
		free(block);
}
#else
void *mi_malloc(size_t size);
void *mi_realloc(void *block, size_t size);
void mi_free(void *block);
void mi_free_size(void *block, size_t size);
void *mi_heap_new(void);
void *mi_heap_calloc(void *heap, size_t count, size_t size);
void *mi_heap_malloc_aligned(void *heap, size_t size, size_t alignment);
void mi_heap_destroy(void *heap);
#define OWN_MALLOC "mi_malloc"
#define own_malloc mi_malloc
#define own_realloc mi_realloc
#define own_free mi_free
#define own_free_sized mi_free_size

/* 6 MiB. */
FRAME static void others(void)
{
	void *heap = mi_heap_new();
	mi_heap_calloc(heap, 2, MIB);
	mi_heap_malloc_aligned(heap, 2 * MIB, MIB);
	free(last = reallocarray(NULL, 2, MIB));
	mi_heap_destroy(heap);
}
#endif

/* 2 MiB. */
FRAME static void leak(void)
{
	last = own_malloc(2 * MIB);
}

/* 3 MiB. */
FRAME static void leak_by_dlsym(void)
{
	last = ((void *(*)(size_t, int))dlsym(RTLD_DEFAULT, OWN_MALLOC))(3 * MIB, 0);
}

/* 4 MiB. */
FRAME static void leak_after_failure(void)
{
	void *block = own_malloc(4 * MIB);
	if (own_realloc(block, too_much) || realloc(block, too_much))
		abort();
}

/* 5 MiB, from libc's heap. */
FRAME static void leak_in_libc(void)
{
	last = ((void *(*)(size_t))dlsym(dlopen("libc.so.6", RTLD_NOW), "malloc"))(5 * MIB);
}

/* 11 MiB. All are held at once, so that no new block takes the address of one that seems live. */
FRAME static void frees_all(void)
{
	void *plain = last = malloc(2 * MIB), *sized = last = malloc(2 * MIB);
	void *moved = own_realloc(last = malloc(2 * MIB), 3 * MIB), *own = own_malloc(2 * MIB);
	own_free(plain);
	own_free_sized(sized, 2 * MIB);
	free(moved);
	free(own);
}

/* 16 MiB in small blocks, which an allocator's calls of itself must not double. */
FRAME static void small_blocks(void)
{
	for (int i = 0; i < 8 * 1024; i++) {
		own_free(last = malloc(1024));
		free(last = own_malloc(1024));
	}
}

/* With an argument, it first waits for a line of input. */
int main(int count, char **arguments)
{
	if (count > 1)
		await_cue("ready");
	leak();
	leak_by_dlsym();
	leak_after_failure();
	leak_in_libc();
	small_blocks();
	others();
	frees_all();
}
