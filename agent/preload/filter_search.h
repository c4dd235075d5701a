/* Which libraries the agent searches for code that installs a seccomp filter past libc. */
#pragma once

#include "agent/core/lookup.h"
#include "agent/core/own_sandbox.h"

/* For an object that the program began with. libc, the loader and profd's own libraries are known
 * to install no filter by themselves. */
static inline void filter_search_add(const struct dl_phdr_info *info)
{
	const struct link_map *object = lookup_object(info);
	if (object && object->l_prev && object != lookup_own_object() &&
	    !lookup_in(object, "profd_start") && !lookup_in(object, "gnu_get_libc_version") &&
	    info->dlpi_addr != _r_debug.r_ldbase)
		profd_own_sandbox_add(info);
}
