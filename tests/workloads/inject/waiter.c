/* waiter: waits for a cue. It builds with any C library. */
#include "tests/workloads/workload.h"

int main(void)
{
	await_cue("ready");
}
