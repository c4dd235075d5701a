/* Opens the libpython in its argument, runs a function and closes it; then the same at another
 * address. Each function allocates 2 MiB, and so does C before, between and after. */
#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SOURCE(name) "def " name "(): bytearray(2 << 20)\n" name "()"

static void *volatile block;

static __attribute__((noinline)) void allocate(void)
{
	block = malloc(2 << 20);
	free(block);
	block = NULL;
}

static void run(const char *path, const char *source)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	assert(library);
	Dl_info info;
	assert(dladdr(dlsym(library, "Py_Initialize"), &info));
	((void (*)(void))dlsym(library, "Py_Initialize"))();
	assert(((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(source) == 0);
	((void (*)(void))dlsym(library, "Py_Finalize"))();
	assert(dlclose(library) == 0);
	/* Shows that it is gone, and keeps the next from its place. */
	assert(mmap(info.dli_fbase, 4096, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == info.dli_fbase);
}

int main(int count, char **arguments)
{
	allocate();
	run(arguments[1], SOURCE("first"));
	allocate();
	run(arguments[1], SOURCE("second"));
	allocate();
	return 0;
}
