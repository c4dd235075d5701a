/* Mono crashes if asked for the name of IEnumerable<char> before it has built char. So names wait
 * until the outermost load has ended, and Mono's start-up counts as one load. */
#include <stdio.h>

#include <mono/metadata/class.h>

#include "agent/mono/names.h"

struct unnamed {
	struct unnamed *next;
	MonoClass *class;
};

static THREAD_LOCAL struct loads {
	unsigned depth;
	bool has_failed;
	struct unnamed *unnamed;
} loads;

/* Without type arguments or an enclosing class, which a failure may have left half built. */
static void raise_short_name(MonoClass *class)
{
	const char *space = mono_class_get_namespace(class);
	char name[512];
	snprintf(name, sizeof(name), "%s%s%s", space, *space ? "." : "",
		 mono_class_get_name(class));
	PROFD_RAISE(class_name, HANDLE(class), name);
}

static void end_load(MonoClass *class, bool is_heard)
{
	struct unnamed *entry = is_heard ? malloc(sizeof(*entry)) : NULL;
	if (entry) {
		*entry = (struct unnamed){ loads.unnamed, class };
		loads.unnamed = entry;
	}
	if (loads.depth && --loads.depth)
		return;
	struct loads ended = loads;
	loads = (struct loads){ 0 };
	while ((entry = ended.unnamed)) {
		if (ended.has_failed)
			raise_short_name(entry->class);
		else
			name_class(entry->class);
		ended.unnamed = entry->next;
		free(entry);
	}
}

static void on_loading(MonoProfiler *profiler, MonoClass *class)
{
	loads.depth++;
	PROFD_RAISE(class_loading, HANDLE(class));
}

static void on_loaded(MonoProfiler *profiler, MonoClass *class)
{
	end_load(class, PROFD_ENABLED(class_loading) || PROFD_ENABLED(class_loaded));
	PROFD_RAISE(class_loaded, HANDLE(class));
}

static void on_failed(MonoProfiler *profiler, MonoClass *class)
{
	loads.has_failed = true;
	end_load(class, PROFD_ENABLED(class_loading) || PROFD_ENABLED(class_failed));
	PROFD_RAISE(class_failed, HANDLE(class));
}

void class_loads_end_start_up(void)
{
	end_load(NULL, false);
}

void class_loads_start(void)
{
	loads.depth = 1;
	LISTEN(class_loading, on_loading);
	LISTEN(class_loaded, on_loaded);
	LISTEN(class_failed, on_failed);
}
