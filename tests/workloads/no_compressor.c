/* Preloaded into profd, it leaves no memory for packing a page. */
#include <libdeflate.h>

struct libdeflate_compressor *libdeflate_alloc_compressor(int compression_level)
{
	return NULL;
}
