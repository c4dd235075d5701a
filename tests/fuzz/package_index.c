/* Looks for units in any bytes, as if they were the index of a .dwp file. */
#include "stacks/symbols/dwarf_package.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	uint64_t unit_id = fuzz_number(&input, sizeof(unit_id));
	struct package_share shares[PART_COUNT];
	dwarf_package_find(input.data, input.size, unit_id, shares);
	return 0;
}
