/* Loads the plugin that its first argument names, with the flags in its second, and prints what it
 * can see of the loader. A third is the name of a library beside the plugin. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "tests/workloads/workload.h"

#define CALL(type, name) ((type)dlsym(plugin, name))

extern void *mallocx(size_t size, int flags) __attribute__((weak));
const char *whose(void);

const char *whose(void)
{
	return "program";
}

FRAME static void hands_over(void *plugin)
{
	CALL(void (*)(void *, void *), "plugin_frees")(malloc(2 << 20), malloc(2 << 20));
}

/* As a foreign function interface does. */
FRAME static void frees_by_handle(void *plugin)
{
	CALL(void (*)(void *), "free")(malloc(2 << 20));
}

static void print_writable_libc(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int count = 0;
	for (char line[512]; fgets(line, sizeof(line), maps);)
		count += strstr(line, "/libc.so") && strstr(line, " rw");
	printf("writable mappings of libc: %d\n", count);
	fclose(maps);
}

int main(int argc, char **argv)
{
	void *plugin = dlopen(argv[1], atoi(argv[2]));
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&mutex);
	CALL(void (*)(pthread_mutex_t *), "plugin_waits")(&mutex);
	CALL(void (*)(void), "plugin_leaks")();
	hands_over(plugin);
	frees_by_handle(plugin);
	printf("the plugin calls the %s\n", CALL(const char *(*)(void), "plugin_asks")());
	printf("its search path: %d\n", !!CALL(void *(*)(const char *), "plugin_loads")(argv[3]));
	printf("other allocators: %d\n", mallocx || dlsym(RTLD_DEFAULT, "sdallocx") ||
						 dlsym(RTLD_DEFAULT, "tc_malloc") ||
						 dlsym(RTLD_DEFAULT, "mi_malloc"));
	print_writable_libc();
}
