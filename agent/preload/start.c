/* The preload library's start, and its rank among the loaded objects. */
#include "agent/preload/start.h"

#include <link.h>
#include <unistd.h>

#include "agent/core/footprint.h"
#include "agent/core/lookup.h"
#include "agent/core/own_sandbox.h"
#include "agent/preload/allocator_code.h"
#include "agent/preload/allocators.h"
#include "agent/preload/conditions.h"
#include "agent/preload/filter_search.h"
#include "agent/preload/inheritance.h"
#include "agent/preload/loader_list.h"
#include "agent/preload/locks.h"
#include "agent/preload/sampler.h"

PROFD_API extern const bool profd_is_preloaded;
const bool profd_is_preloaded = true;

static int add_to_search(struct dl_phdr_info *info, size_t size, void *unused)
{
	filter_search_add(info);
	return 0;
}

void start_on_load(const struct dl_phdr_info *info, bool is_after_start)
{
	inheritance_on_load(info);
	if (is_after_start) {
		allocators_on_load(info);
		dlopen_on_load(info);
	}
}

static void start(void)
{
	next_resolve_all();
	profd_footprint_add_image(&own_elf_header);
	locks_start();
	NEXT(dl_iterate_phdr)(add_to_search, NULL);
	allocator_code_find(NULL);
	profd_start();
	inheritance_start();
	loader_list_start();
	new_start();
	if (next_is_sanitized) {
		profd_notice(ABI_NOTICE_SANITIZER);
		return;
	}
	sampler_start();
	malloc_start();
	allocators_start();
	conditions_start();
	threads_start_main();
}

/* The start-up code of every shared object calls this if it exists, so the first call comes before
 * any library's constructor. A wrapper of dlopen() cannot act afterwards: see dlopen.c. */
PROFD_API void on_new_object(void) __asm__("__gmon_start__");
__attribute__((constructor)) void on_new_object(void)
{
	static bool has_started;
	/* libc has not been set up yet. */
	if (!environ)
		return;
	if (!has_started) {
		has_started = true;
		start();
	}
	images_update();
	/* Last, so that the start's own calls cause no search. */
	profd_own_sandbox_watch();
}

struct listing {
	object_visitor *callback;
	void *data;
};

static int list_other(struct dl_phdr_info *info, size_t size, void *data)
{
	const struct listing *listing = data;
	return info->dlpi_addr == (uintptr_t)&own_elf_header
		       ? 0
		       : listing->callback(info, size, listing->data);
}

static __attribute__((noinline)) int list_others(struct listing listing)
{
	return NEXT(dl_iterate_phdr)(list_other, &listing);
}

/* AddressSanitizer ends a program in which it is not the first library, lest another take its
 * calls. This one passes them all on, so it leaves itself out of the list. */
PROFD_API int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
	__typeof__(&dl_iterate_phdr) next = NEXT(dl_iterate_phdr);
	return next_is_sanitized ? list_others((struct listing){ callback, data })
				 : next(callback, data);
}
