/* Looks up the definitions that the wrappers stand in front of. */
#include "agent/wrappers/next.h"

#include "agent/core/lookup.h"

bool next_is_sanitized;

__attribute__((constructor(101))) void next_resolve_all(void)
{
	static _Atomic bool is_done;
	if (is_done)
		return;
	next_is_sanitized = lookup_finds_sanitizer();
	/* C++'s names are the many that a large C program would be searched for in vain. */
	bool has_cpp = lookup_next("_Znwm");
	for (struct next *next = next_first; next < next_end; next++)
		if (has_cpp || next->name[0] != '_' || next->name[1] != 'Z')
			next->found = lookup_next(next->name);
	is_done = true;
}
