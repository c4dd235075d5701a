/* Searches the loader's list, which stands still during a callback of dl_iterate_phdr(). */
#include "agent/preload/cpp_runtime.h"

#include <stdlib.h>

#include "agent/core/lookup.h"
#include "agent/preload/loader_list.h"

struct search {
	/* 0 for any object. */
	uintptr_t caller;
	const char *name;
	void *found;
};

static bool holds(const struct dl_phdr_info *info, uintptr_t address)
{
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++)
		if (each->p_type == PT_LOAD &&
		    address - info->dlpi_addr - each->p_vaddr < each->p_memsz)
			return true;
	return false;
}

static int search_object(struct dl_phdr_info *info, size_t size, void *data)
{
	struct search *search = data;
	if (search->caller && !holds(info, search->caller))
		return 0;
	const struct link_map *object = lookup_object(info);
	search->found = object ? lookup_for(object, search->name) : NULL;
	return search->found != NULL;
}

void *cpp_runtime_find(const void *caller, const char *name)
{
	struct search search = { (uintptr_t)caller, name, NULL };
	loader_list_walk(search_object, &search);
	/* Generated code, or a library that leans on its loader's runtime. */
	search.caller = 0;
	if (!search.found && !loader_list_walk(search_object, &search))
		abort();
	return search.found;
}
