/* An event is a list of terms, and each term's format says which bits of a config it fills. */
#include "collectors/events/pmu.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

GPtrArray *folder_list(int base, const char *path)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	struct dirent **entries = NULL;
	int count = scandirat(base, path, &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.')
			g_ptr_array_add(names, g_strdup(entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return names;
}

/* The names may be a user's, so they must not lead elsewhere. */
static char *read_entry(const char *folder, const char *pmu, const char *part, const char *name)
{
	if (!*pmu || *pmu == '.' || strchr(pmu, '/') || strpbrk(name, "./"))
		return NULL;
	g_autofree char *path = g_build_filename(folder, pmu, part, name, NULL);
	char *text;
	return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

int64_t pmu_type(const char *folder, const char *pmu)
{
	g_autofree char *text = read_entry(folder, pmu, "", "type");
	return text ? g_ascii_strtoll(text, NULL, 10) : -1;
}

/* @format is as "config:0-7,32-35". False where @value does not fit. */
static bool place_value(const char *format, uint64_t value, struct kernel_event *event)
{
	uint64_t *config = g_str_has_prefix(format, "config:")	  ? &event->config
			   : g_str_has_prefix(format, "config1:") ? &event->config1
			   : g_str_has_prefix(format, "config2:") ? &event->config2
								  : NULL;
	if (!config)
		return false;
	for (char *at = strchr(format, ':'); *at == ':' || *at == ',';) {
		uint64_t bit = g_ascii_strtoull(at + 1, &at, 10);
		uint64_t last = *at == '-' ? g_ascii_strtoull(at + 1, &at, 10) : bit;
		for (; bit <= last && bit < 64; bit++, value >>= 1)
			*config = (*config & ~(1ull << bit)) | (value & 1) << bit;
	}
	return !value;
}

static bool apply_terms(const char *folder, const char *pmu, const char *list, bool may_name,
			struct kernel_event *event)
{
	g_auto(GStrv) terms = g_strsplit(list, ",", -1);
	for (char **term = terms; *term; term++) {
		char *equals = strchr(*term, '='), *end = "";
		uint64_t value = equals ? g_ascii_strtoull(equals + 1, &end, 0) : 1;
		if (*end || (equals && end == equals + 1))
			return false;
		if (equals)
			*equals = '\0';
		g_autofree char *named =
			may_name && !equals ? read_entry(folder, pmu, "events", *term) : NULL;
		g_autofree char *format = g_str_has_prefix(*term, "config")
						  ? g_strconcat(*term, ":0-63", NULL)
						  : read_entry(folder, pmu, "format", *term);
		if (named ? !apply_terms(folder, pmu, named, false, event)
			  : !format || !place_value(format, value, event))
			return false;
	}
	return *terms;
}

static bool find_in(const char *folder, const char *pmu, const char *terms,
		    struct kernel_event *event)
{
	/* A probe's config is a pointer, and the others have kinds of their own. */
	static const char *const no_counters[] = { "software", "tracepoint", "breakpoint",
						   "kprobe",   "uprobe",     NULL };
	int64_t type = g_strv_contains(no_counters, pmu) ? -1 : pmu_type(folder, pmu);
	event->kind = KERNEL_EVENT_HARDWARE;
	event->type = (uint32_t)type;
	event->config = event->config1 = event->config2 = 0;
	return type >= 0 && apply_terms(folder, pmu, terms, true, event);
}

bool pmu_find_event(const char *folder, const char *text, struct kernel_event *event)
{
	g_auto(GStrv) parts = g_strsplit(text, "/", 3);
	if (g_strv_length(parts) > 1)
		return (!parts[2] || !*parts[2]) && find_in(folder, parts[0], parts[1], event);
	g_autoptr(GPtrArray) pmus = folder_list(AT_FDCWD, folder);
	for (guint i = 0; i < pmus->len; i++) {
		g_autofree char *terms = read_entry(folder, pmus->pdata[i], "events", text);
		if (terms && find_in(folder, pmus->pdata[i], text, event))
			return true;
	}
	return false;
}

void pmu_list_events(const char *folder, GPtrArray *names)
{
	g_autoptr(GPtrArray) pmus = folder_list(AT_FDCWD, folder);
	for (guint i = 0; i < pmus->len; i++) {
		const char *pmu = pmus->pdata[i];
		g_autofree char *path = g_build_filename(folder, pmu, "events", NULL);
		g_autoptr(GPtrArray) events = folder_list(AT_FDCWD, path);
		/* NAME.unit and NAME.scale describe an event. */
		for (guint e = 0; e < events->len; e++)
			if (!strchr(events->pdata[e], '.'))
				g_ptr_array_add(names,
						g_strconcat(pmu, "/", events->pdata[e], "/", NULL));
	}
}
