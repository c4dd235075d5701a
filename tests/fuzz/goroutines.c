/* The reader of goroutines, on a program that the Go on the PATH builds. */
#include "tests/fuzz/damaged_tasks.h"

static struct damaged_memory *start_program(void)
{
	g_autofree char *own = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *program = g_strconcat(own, "-target", NULL);
	g_autofree char *cache = g_strconcat("GOCACHE=", own, "-cache", NULL);
	const char *build[] = { "env",
				cache,
				"go",
				"build",
				"-ldflags=-s -w",
				"-o",
				program,
				(WORKLOADS "/tasks.go"),
				NULL };
	int status;
	g_assert(g_spawn_sync(NULL, (char **)build, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
			      NULL, &status, NULL) &&
		 status == 0);
	return damaged_memory_new((const char *[]){ program, "parked", "2", NULL }, 10);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct damaged_memory *memory;
	memory = memory ?: start_program();
	read_damaged_tasks(memory, (struct fuzz_input){ data, size });
	return 0;
}
