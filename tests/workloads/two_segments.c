/* two_segments SECONDS [crash]: computes in two code segments, which lld puts into one page of the
 * file if .far is given an address of its own. With -DLIBRARY it has no main(), and with
 * -DLIBRARY_USER nothing else. */
#include "tests/workloads/workload.h"

void enter(int64_t nanoseconds, int crashes);

#ifndef LIBRARY_USER
FRAME static void never_runs(void)
{
	__asm__ volatile(".fill 0x4000, 1, 0x90");
}

FRAME static void near_leaf(int64_t nanoseconds, int crashes)
{
	if (crashes)
		__builtin_trap();
	burn(nanoseconds);
}

FRAME __attribute__((section(".far"))) static void far_caller(int64_t nanoseconds, int crashes)
{
	near_leaf(nanoseconds, crashes);
}

FRAME void enter(int64_t nanoseconds, int crashes)
{
	if (nanoseconds < 0)
		never_runs();
	far_caller(nanoseconds, crashes);
}
#endif

#ifndef LIBRARY
int main(int argc, char **argv)
{
	enter(parse_seconds(argv[1]), argc > 2);
	return 0;
}
#endif
