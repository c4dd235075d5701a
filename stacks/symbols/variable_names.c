/* A symbol, and the distance from its start. */
#include "stacks/symbols/variable_names.h"

#include <inttypes.h>

void variable_name(const struct symbol_table *variables, const char *path,
		   struct file_address address, struct name_pool *pool, struct frame_name *name)
{
	struct aliases aliases = { 0 };
	symbol_table_find(variables, address, &aliases);
	g_autoptr(GString) text =
		g_string_new(aliases.count ? demangle(pool->demangler, aliases.symbols[0].name)
					   : basename(path));
	uint64_t distance = address.value - (aliases.count ? aliases.start.value : 0);
	if (distance)
		g_string_append_printf(text, "+0x%" PRIx64, distance);
	frame_name_set(name, aliases.count ? NAME_FROM_SYMBOL_TABLE : NAME_MADE_UP,
		       name_pool_keep(pool, text->str));
}
