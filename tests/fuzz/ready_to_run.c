/* Looks for functions in any bytes, as if they were a precompiled .NET assembly. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stacks/runtimes/dotnet/ready_to_run.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("assembly", 0);
	if (write(fd, data, size) != (ssize_t)size)
		abort();
	for (uint64_t offset = 0; offset < size; offset += size / 16 + 1) {
		uint32_t lead, length = ready_to_run_find(fd, offset, &lead);
		if (length && lead >= length)
			abort();
	}
	close(fd);
	return 0;
}
