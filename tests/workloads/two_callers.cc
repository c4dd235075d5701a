/* Computes at the bottom of a recursion with a very long name: two thirds of the time under
 * first(), and one third under second(). Prints "ready" and runs until it is ended. */
#include <map>
#include <string>

#include "tests/workloads/workload.h"

template <typename T> struct Tree {
	FRAME static void walk(int depth, int64_t rounds)
	{
		if (depth) {
			walk(depth - 1, rounds);
			return;
		}
		for (int64_t i = 0; i < rounds; i++)
			__asm__ volatile("");
	}
};

using Orders = Tree<std::map<std::string, std::map<std::string, int>>>;

FRAME static void first()
{
	Orders::walk(20, 200000);
}

FRAME static void second()
{
	Orders::walk(20, 100000);
}

int main()
{
	puts("ready");
	fflush(stdout);
	for (;;) {
		first();
		second();
	}
}
