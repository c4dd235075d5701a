/* Runs Python with its own arguments, from a libpython that it is linked with. With -DLIBRARY=PATH
 * it first computes for a while, and then opens that library. */
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

int Py_BytesMain(int count, char **arguments);

static __attribute__((noinline)) void run_python(int count, char **arguments)
{
#ifdef LIBRARY
	while (clock() < CLOCKS_PER_SEC / 20)
		continue;
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		abort();
	exit(((typeof(&Py_BytesMain))dlsym(library, "Py_BytesMain"))(count, arguments));
#else
	exit(Py_BytesMain(count, arguments));
#endif
}

int main(int count, char **arguments)
{
	run_python(count, arguments);
}
