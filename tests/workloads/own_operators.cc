// A plugin that replaces new and delete, and throws.
#include <cstdio>
#include <cstdlib>

__attribute__((noinline)) void *operator new(size_t size)
{
	puts("own new");
	return malloc(size);
}

__attribute__((noinline)) void operator delete(void *block, size_t) noexcept
{
	puts("own delete");
	free(block);
}

extern "C" void work()
{
	int *volatile number = new int;
	delete number;
	try {
		throw 1;
	} catch (int) {
		puts("caught");
	}
}

extern "C" void fail()
{
	try {
		throw 1;
	} catch (int) {
		return;
	}
}
