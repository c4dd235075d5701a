/* The start of the library that profd loads into a running program. It changes nothing of the
 * program's: routing.c does that, once a recording listens. */
#include "agent/preload/start.h"

#include "agent/core/footprint.h"
#include "agent/core/go_stack.h"
#include "agent/core/lookup.h"
#include "agent/inject/loader.h"
#include "agent/inject/routes.h"
#include "agent/inject/routing.h"
#include "agent/preload/allocator_code.h"
#include "agent/preload/allocators.h"
#include "agent/preload/conditions.h"
#include "agent/preload/filter_search.h"
#include "agent/preload/loader_list.h"
#include "agent/preload/locks.h"
#include "agent/preload/sampler.h"

static bool is_late(const struct link_map *object)
{
	const struct link_map *late = loader_first_late_object();
	while (late && late != object)
		late = late->l_next;
	return late;
}

static int add_to_search(struct dl_phdr_info *info, size_t size, void *unused)
{
	if (lookup_object(info) == loader_first_late_object())
		return 1;
	filter_search_add(info);
	return 0;
}

/* Only definitions that the program began with are routed. */
void start_on_load(const struct dl_phdr_info *info, bool is_after_start)
{
	const struct link_map *object = lookup_object(info);
	if (!object || !is_late(object))
		return;
	allocators_on_load(info);
	if (!NEXT_NAMED("__cxa_throw") && object->l_ld != _DYNAMIC &&
	    lookup_in(object, "__cxa_throw"))
		profd_notice(ABI_NOTICE_LATE_RUNTIME);
}

static void tell_of_own_allocator(void)
{
	if (lookup_in(_r_debug.r_map, "malloc") || is_allocator(_r_debug.r_map))
		PROFD_RAISE(event_unavailable, PROFD_ID_native_allocation,
			    "its allocator is linked into the executable, which calls it directly. "
			    "Link the allocator as a shared library.");
}

/* Go has long set its handlers, by which the agent knows it. */
static void learn_go(void)
{
	struct sigaction action;
	if (NEXT(sigaction)(SIGURG, NULL, &action) == 0)
		profd_go_stack_learn(&action);
}

__attribute__((constructor)) static void start(void)
{
	if (lookup_definer("profd_is_preloaded"))
		return;
	bool knows_loader = loader_learn();
	if (!knows_loader || next_is_sanitized) {
		routing_start(knows_loader ? ABI_ROUTING_SANITIZER : ABI_ROUTING_UNKNOWN_LOADER);
		return;
	}
	profd_footprint_add_image(&own_elf_header);
	/* Both come before the first system call, which starts the search for filters. */
	learn_go();
	NEXT(dl_iterate_phdr)(add_to_search, NULL);
	locks_start();
	routes_start();
	loader_list_start();
	allocator_code_find(loader_first_late_object());
	sampler_start();
	conditions_start();
	threads_start_main();
	tell_of_own_allocator();
	routing_start(ABI_ROUTING_ABSENT);
}
