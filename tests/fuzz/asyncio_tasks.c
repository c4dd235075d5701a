/* The reader of asyncio tasks, on Debian's Python or the one in $FUZZED_PYTHON. */
#include "tests/fuzz/damaged_tasks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct damaged_memory *memory;
	const char *command[] = { g_getenv("FUZZED_PYTHON") ?: "/usr/bin/python3",
				  "-BES",
				  (WORKLOADS "/python/tasks.py"),
				  "parked",
				  "1",
				  NULL };
	memory = memory ?: damaged_memory_new(command, 16);
	read_damaged_tasks(memory, (struct fuzz_input){ data, size });
	return 0;
}
