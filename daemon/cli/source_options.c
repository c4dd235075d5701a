/* Source text enters a file only where that was asked for by name. */
#include "daemon/cli/source_options.h"

#include "analysis/export/formats.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/annotate/local_finder.h"

gboolean source_options_apply(struct source_options *options, const struct format *format,
			      bool opens, char **symbol_folders, GError **error)
{
	bool is_wanted = options->is_included || opens;
	options->symbol_folders = symbol_folders;
	if (options->folders && !is_wanted)
		return usage_fail(error, "--source finds text for a page, and none was asked for.\n"
					 "Add --open, or to an export --include-source.");
	if (!value_check_folders("--source", options->folders, error))
		return FALSE;
	if (is_wanted && g_str_equal(format->name, "html"))
		options->finder = local_finder_new(symbol_folders, options->folders);
	else if (is_wanted && !opens)
		message_print("the %s format has no place for source text, so it is left out.\n"
			      "Write a page, as with -o profile.html.",
			      format->name);
	return TRUE;
}

void source_options_clear(struct source_options *options)
{
	g_clear_pointer(&options->finder, code_finder_free);
	g_clear_pointer(&options->folders, g_strfreev);
}
