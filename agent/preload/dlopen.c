/* RTLD_DEEPBIND, and dlsym() on a library's handle, find libc's functions without passing this
 * library. Before either can happen, the symbols that they would find are pointed at the wrappers.
 *
 * dlopen() searches the folders of the object that its return address lies in, so its wrapper must
 * end in a tail call. */
#include <dlfcn.h>
#include <string.h>

#include "agent/core/lookup.h"
#include "agent/preload/allocators.h"
#include "agent/preload/loader_list.h"
#include "agent/wrappers/next.h"

/* Each includes the one before. */
enum reach { REACH_NONE, REACH_ALLOCATOR, REACH_ALL };

static _Atomic enum reach reached;

static bool is_of_allocator(const char *name)
{
	static const char names[][16] = { "malloc",   "calloc",	       "realloc",	"free",
					  "memalign", "aligned_alloc", "posix_memalign" };
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

/* A caller that would have got the next definition gets the wrapper, which calls just that. */
static int redirect_object(struct dl_phdr_info *info, size_t size, void *data)
{
	const struct link_map *object = lookup_object(info), *own = lookup_own_object();
	if (!object || !own || object == own)
		return 0;
	struct rebinder rebinder = { .info = info, .object = object };
	for (const struct next *next = next_first; next < next_end; next++) {
		if (!next->found || (uintptr_t)next->found < object->l_addr ||
		    (*(enum reach *)data != REACH_ALL && !is_of_allocator(next->name)))
			continue;
		void *wrapper = lookup_in(own, next->name);
		if (wrapper)
			rebind_definition(&rebinder, next->name, next->found, wrapper);
	}
	allocators_wrap_hidden_libc(&rebinder);
	if (!rebinder_finish(&rebinder))
		profd_notice(ABI_NOTICE_CALLS_UNSEEN);
	return 0;
}

static __attribute__((noinline)) void prepare(const char *file, int flags)
{
	enum reach reach = flags & RTLD_DEEPBIND ? REACH_ALL : file ? REACH_ALLOCATOR : REACH_NONE;
	if (reach <= reached || next_is_sanitized)
		return;
	loader_list_walk(redirect_object, &reach);
	if (reach > reached)
		reached = reach;
}

PROFD_API void *dlopen(const char *file, int flags)
{
	__typeof__(&dlopen) next = NEXT(dlopen);
	prepare(file, flags);
	return next(file, flags);
}

PROFD_API void *dlmopen(Lmid_t list, const char *file, int flags)
{
	__typeof__(&dlmopen) next = NEXT(dlmopen);
	if (list == LM_ID_BASE)
		prepare(file, flags);
	else
		profd_notice(ABI_NOTICE_NAMESPACE);
	return next(list, file, flags);
}
