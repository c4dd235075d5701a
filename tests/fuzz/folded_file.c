/* Reads folded stacks. */
#include "tests/fuzz/foreign_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_foreign_file(data, size);
	return 0;
}
