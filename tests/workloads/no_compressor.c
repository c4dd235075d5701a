/* Preloaded into profd, it leaves no memory for packing a page. */
#include <stddef.h>

void *libdeflate_alloc_compressor(int level)
{
	return NULL;
}
