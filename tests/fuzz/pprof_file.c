/* Reads pprof profiles. */
#include "analysis/pprof.pb-c.h"
#include "tests/fuzz/foreign_file.h"
#include "tests/fuzz/message_mutator.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_foreign_file(data, size);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
	size_t changed =
		seed % 4 ? message_mutate(&pprof__profile__descriptor, data, size, capacity, seed)
			 : 0;
	return changed ?: LLVMFuzzerMutate(data, size, capacity);
}
