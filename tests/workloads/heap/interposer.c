/* A user's own preload library, which asks the loader for the next definition at every call. */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

void *memalign(size_t alignment, size_t size);
int interposed_calls;

void *memalign(size_t alignment, size_t size)
{
	interposed_calls++;
	return NEXT(memalign)(alignment, size);
}

int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
	interposed_calls++;
	return NEXT(pthread_rwlock_wrlock)(lock);
}
