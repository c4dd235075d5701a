/* Looks for a source's checksum in any bytes, as if they were .debug_line and its strings. */
#include "stacks/symbols/source_checksum.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint8_t checksum[SOURCE_CHECKSUM_SIZE] = { 1 };
	struct bytes bytes = { data, size };
	source_checksum_compare(bytes, bytes, "/src/a.c", checksum);
	return 0;
}
