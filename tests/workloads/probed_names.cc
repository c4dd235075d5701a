/* Calls functions with names of every kind, each a known number of times. */
#include <cstring>
#include <pthread.h>

#include "workload.h"

namespace shop
{
struct Cart {
	int total = 0;
	FRAME void add(int price)
	{
		total += price;
	}
	FRAME void add(const char *name)
	{
		total += name[0];
	}
};
} // namespace shop

static FRAME int hidden(int value)
{
	return value + 1;
}

extern "C" {
static int picked(void)
{
	return 1;
}

static int (*pick(void))(void)
{
	return picked;
}

int indirect(void) __attribute__((ifunc("pick")));

__attribute__((naked)) void trap(void)
{
	__builtin_trap();
}
}

int main(int argc, char **argv)
{
	shop::Cart cart;
	void *(*volatile find)(const void *, int, size_t) = (void *(*)(const void *, int, size_t))(
		const void *(*)(const void *, int, size_t))memrchr;
	pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
	for (int i = 0; i < 10; i++) {
		cart.add(hidden(i));
		cart.add(argv[0]);
		find(argv[0], '/', 1);
		pthread_cond_signal(&condition);
	}
	return !indirect();
}
