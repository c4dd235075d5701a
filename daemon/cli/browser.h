/* --open: shows a page in the browser of the user who ran profd, or sudo. */
#pragma once

#include "analysis/export/formats.h"
#include "daemon/cli/source_options.h"

#define OPEN_OPTION(flag)                                                                     \
	{                                                                                     \
		"open", 0, 0, G_OPTION_ARG_NONE, (flag), "Show the page in the browser", NULL \
	}

/* A new private file in $TMPDIR, for a page that the user gave no name. It stays for the browser.
 */
struct destination *browser_create_page(GError **error);

/* Fails unless what is written to @destination in @format can be shown afterwards. */
gboolean browser_check_output(const struct format *format, const struct destination *destination,
			      GError **error);

/* Says where the page is, and does not wait for the browser. Without one, it says that. */
void browser_show(const char *path);

/* Writes @profile's page to a file of browser_create_page(), and shows it. The profile must have
 * been read with what the html format asks for. */
gboolean browser_show_profile(const struct profile *profile, bool includes_arguments,
			      struct code_finder *finder, GError **error);

/* For a finished output that browser_check_output() has passed. Returns an enum exit_status. */
int browser_show_output(const char *path, const struct format *format,
			const struct source_options *source);
