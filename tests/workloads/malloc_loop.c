/* malloc_loop COUNT: allocates and frees blocks of 16 to 256 bytes, and does nothing else. */
#include "tests/workloads/workload.h"

#define LIVE_BLOCKS 64

int main(int argc, char **argv)
{
	static void *volatile blocks[LIVE_BLOCKS];
	if (getenv("AWAITS_CUE"))
		await_cue("ready");
	int64_t count = atoll(argv[1]), start = thread_cpu_time();
	for (int64_t i = 0; i < count; i++) {
		free(blocks[i % LIVE_BLOCKS]);
		blocks[i % LIVE_BLOCKS] = malloc(16 + i * 7 % 241);
	}
	printf("%g\n", (double)(thread_cpu_time() - start) / (double)count);
}
