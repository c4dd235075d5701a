// Works in C for a tenth of a second. C can call none of its functions.
package main

/*
#include <time.h>

static __attribute__((noinline)) void workInC(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}
*/
import "C"

func main() {
	C.workInC()
}
