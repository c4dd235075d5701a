/* Knows where Python and Node.js keep their libraries and their packages. */
#include "analysis/profile/source_files.h"

#include <glib.h>
#include <string.h>

#define WIDEST_COLUMN 24

const char *end_of_path(const char *path, unsigned folders)
{
	for (const char *at = path + strlen(path); at > path; at--)
		if (at[-1] == '/' && folders-- == 0)
			return at;
	return path;
}

/* What follows the last @folder in @path, or NULL. */
static const char *below(const char *path, const char *folder)
{
	const char *found = g_strrstr(path, folder);
	return found ? found + strlen(folder) : NULL;
}

static const char *below_packages(const char *path)
{
	return below(path, "/site-packages/") ?: below(path, "/dist-packages/") ?: below(path, "/node_modules/");
}

/* In lib/python3.13, lib64/python3.13t or lib/python313.zip. */
static const char *below_standard_library(const char *path)
{
	const char *version = below(path, "/lib/python3") ?: below(path, "/lib64/python3");
	if (!version)
		return NULL;
	const char *end = version + strspn(version, ".0123456789tdzip");
	return end > version && *end == '/' ? end + 1 : NULL;
}

enum source_origin source_origin_of(const char *path)
{
	if (below_packages(path))
		return SOURCE_PACKAGE;
	return g_str_has_prefix(path, "<frozen ") || g_str_has_prefix(path, "node:") ||
			       below_standard_library(path)
		       ? SOURCE_STANDARD_LIBRARY
		       : SOURCE_OWN;
}

const char *source_module_of(const char *path)
{
	if (*path == '<' || g_str_has_prefix(path, "node:"))
		return path;
	const char *installed = below_packages(path) ?: below_standard_library(path);
	if (installed && *installed)
		return installed;
	/* Every package has an __init__.py or an index.js. */
	const char *name = end_of_path(path, 0);
	return end_of_path(path, g_str_has_prefix(name, "__") || g_str_equal(name, "index.js"));
}

char *module_for_column(const char *module)
{
	if (strlen(module) <= WIDEST_COLUMN)
		return g_strdup(module);
	const char *tag = strstr(module, ".cpython-"), *dot = strchr(module, '.'),
		   *slash = strchr(module, '/');
	if (tag && g_str_has_suffix(tag, ".so"))
		return g_strdup_printf("%.*s.*.so", (int)(tag - module), module);
	if (dot && g_str_has_prefix(module, "<frozen "))
		return g_strdup_printf("%.*s.*>", (int)(dot - module), module);
	const char *last = strrchr(module, '/');
	if (slash && *module != '[' && last - slash > (ptrdiff_t)strlen("/..."))
		return g_strdup_printf("%.*s/...%s", (int)(slash - module), module, last);
	return g_strdup(module);
}
