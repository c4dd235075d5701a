/* A weak GC handle follows each sampled object through its moves, and tells when it is gone. */
#include "agent/mono/allocations.h"

#include <pthread.h>

#include "agent/mono/names.h"
#include "agent/mono/pile.h"
#include "agent/sampling/byte_line.h"

static THREAD_LOCAL struct byte_line line;
static THREAD_LOCAL bool is_using_handle;

/* Nothing is called under the lock that could wait for a collection. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Of uint32_t. The first @old_count have survived a collection. */
static struct pile handles;
static size_t old_count;

static __attribute__((noinline)) void take_sample(MonoObject *object, MonoClass *class, size_t size)
{
	uint64_t weight = byte_line_weigh(&line, size, PROFD_ID_gc_allocation_sample);
	if (!weight)
		return;
	is_using_handle = true;
	uint32_t handle = mono_gchandle_new_weakref(object, true);
	is_using_handle = false;
	PROFD_RAISE(gc_allocation_sample, HANDLE(object), name_class(class), size, weight, handle);

	pthread_mutex_lock(&lock);
	uint32_t *added = pile_add(&handles, sizeof(*added));
	if (added)
		*added = handle;
	pthread_mutex_unlock(&lock);
}

static void on_allocation(MonoProfiler *profiler, MonoObject *object)
{
	if (!PROFD_ENABLED(gc_allocation) && !PROFD_ENABLED(gc_allocation_sample))
		return;
	MonoClass *class = mono_object_get_class(object);
	size_t size = object_aligned_size(mono_object_get_size(object));
	PROFD_RAISE(gc_allocation, HANDLE(object), name_class(class), size);
	if (!byte_line_pass(&line, size))
		take_sample(object, class, size);
}

void allocations_start(void)
{
	mono_profiler_enable_allocations();
	LISTEN(gc_allocation, on_allocation);
}

void allocations_sweep(bool was_major)
{
	pthread_mutex_lock(&lock);
	is_using_handle = true;
	uint32_t *each = handles.elements;
	size_t kept = was_major ? 0 : old_count;
	for (size_t i = kept; i < handles.count; i++) {
		if (mono_gchandle_get_target(each[i])) {
			each[kept++] = each[i];
			continue;
		}
		/* Before the handle's number can serve another sample. */
		PROFD_RAISE(gc_sample_freed, each[i]);
		mono_gchandle_free(each[i]);
	}
	handles.count = old_count = kept;
	is_using_handle = false;
	pthread_mutex_unlock(&lock);
}

bool allocations_is_using_handle(void)
{
	return is_using_handle;
}
