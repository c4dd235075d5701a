/* Maps a page, touches it and unmaps it, as often as its argument says. Prints the nanoseconds of
 * CPU time that a round takes. */
#include <sys/mman.h>

#include "tests/workloads/workload.h"

int main(int argc, char **argv)
{
	long count = strtol(argv[1], NULL, 10);
	int64_t start = thread_cpu_time();
	for (long i = 0; i < count; i++) {
		volatile char *page =
			mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		*page = 1;
		munmap((void *)page, 1);
	}
	printf("%.1f\n", (double)(thread_cpu_time() - start) / (double)count);
}
