/* Has 8 MiB of code that it never runs, and waits for its cue. */
#include "tests/workloads/workload.h"

__asm__(".pushsection .text.unused, \"ax\"; .fill 8 << 20, 1, 0xcc; .popsection");

int main(void)
{
	await_cue("ready");
	return 0;
}
