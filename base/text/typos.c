/* Tries each kind of slip at the first difference. */
#include "base/text/typos.h"

bool is_within_typos(const char *typed, const char *name, int typos)
{
	while (*typed && *typed == *name)
		typed++, name++;
	if (!*typed && !*name)
		return true;
	return typos > 0 && ((*typed && is_within_typos(typed + 1, name, typos - 1)) ||
			     (*name && is_within_typos(typed, name + 1, typos - 1)) ||
			     (*typed && *name && is_within_typos(typed + 1, name + 1, typos - 1)));
}
