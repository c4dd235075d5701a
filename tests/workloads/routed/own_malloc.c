/* Gives the program that it is linked into an allocator of its own. */
#include <stddef.h>

void *malloc(size_t size);
void free(void *block);
void *__libc_malloc(size_t size);
void __libc_free(void *block);

void *malloc(size_t size)
{
	return __libc_malloc(size);
}

void free(void *block)
{
	__libc_free(block);
}
