/* RTLD_DEEPBIND, and dlsym() on a library's handle, find libc's functions without passing this
 * library. Before either can happen, the symbols that they would find are pointed at the wrappers.
 *
 * dlopen() searches the folders of the object that its return address lies in, so its wrapper must
 * end in a tail call. */
#include <dlfcn.h>
#include <string.h>

#include "agent/core/lookup.h"
#include "agent/core/sandbox.h"
#include "agent/preload/allocators.h"
#include "agent/preload/loader_list.h"
#include "agent/preload/start.h"
#include "agent/wrappers/next.h"

/* Each includes the one before. */
enum reach { REACH_NONE, REACH_BASIC, REACH_ALL };

static _Atomic enum reach reached;
/* Of the calling thread's last call. */
static THREAD_LOCAL bool is_loading_deep;

/* The allocator, mappings, and the calls by which Python's ctypes can install a seccomp filter. */
static bool is_basic(const char *name)
{
	static const char names[][16] = {
		"malloc",   "calloc",	     "realloc",	       "free",
		"memalign", "aligned_alloc", "posix_memalign", "mmap",
		"mmap64",   "munmap",	     "mremap",	       "mprotect",
		"brk",	    "sbrk",	     "prctl",	       "syscall"
	};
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
		    (*(enum reach *)data != REACH_ALL && !is_basic(next->name)))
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
	enum reach reach = flags & RTLD_DEEPBIND ? REACH_ALL : file ? REACH_BASIC : REACH_NONE;
	is_loading_deep = reach == REACH_ALL;
	if (reach <= reached || next_is_sanitized)
		return;
	/* The program's own call may need no mprotect(), which such a filter could kill for. */
	if (profd_sandbox_may_be_unseen()) {
		profd_notice(ABI_NOTICE_CALLS_UNSEEN);
		return;
	}
	loader_list_walk(redirect_object, &reach);
	if (reach > reached)
		reached = reach;
}

/* Only the runtime that the program began with leads to the wrapper, which calls no other. */
void dlopen_on_load(const struct dl_phdr_info *info)
{
	const struct link_map *object = is_loading_deep ? lookup_object(info) : NULL;
	void *thrower = object ? lookup_for(object, "__cxa_throw") : NULL;
	if (thrower && thrower != lookup_in(lookup_own_object(), "__cxa_throw"))
		profd_notice(ABI_NOTICE_THROWS_UNSEEN);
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
