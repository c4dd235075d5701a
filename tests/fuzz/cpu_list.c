/* Reads any text as a list of CPUs. Their numbers must rise, and stay below the limit. */
#include <stdlib.h>

#include "collectors/perf/cpu_watch.h"
#include "tests/fuzz/fuzzer.h"

#define LIMIT 256

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *list = g_strndup((const char *)data, size);
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(int));
	cpus_parse(list ?: "", LIMIT, cpus);
	for (guint i = 0; i < cpus->len; i++) {
		int cpu = g_array_index(cpus, int, i);
		if (cpu >= LIMIT || cpu <= (i ? g_array_index(cpus, int, i - 1) : -1))
			abort();
	}
	return 0;
}
