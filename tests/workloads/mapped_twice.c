/* mapped_twice: waits for a line of input, and then aborts, under a function that runs in a second
 * mapping of the program's file. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

extern char __executable_start[];

static void wait_and_abort(void)
{
	if (write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &(char){ 0 }, 1) >= 0)
		abort();
}

FRAME static void call(void (*function)(void))
{
	function();
	__asm__ volatile("");
}

int main(void)
{
	size_t page = getpagesize(), offset = (char *)call - __executable_start;
	char *copy = mmap(NULL, 2 * page, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			  open("/proc/self/exe", O_RDONLY), (off_t)(offset - offset % page));
	((typeof(call) *)(copy + offset % page))(wait_and_abort);
	return 0;
}
