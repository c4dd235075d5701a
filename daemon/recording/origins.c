/* Matches and labels a sample's cgroup, program and owner. */
#include "daemon/recording/origins.h"

#include <fnmatch.h>

#include "collectors/agent/labels.h"
#include "daemon/recording/cgroup_names.h"
#include "stacks/target/procfs.h"

static const char *const own_keys[] = { HOST_LABEL, UNIT_LABEL, CONTAINER_LABEL, OWNER_LABEL,
					NULL };

struct origins {
	struct origin_choice choice;
	struct cgroup_names *cgroups;
};

struct origins *origins_new(struct origin_choice choice, const char *cgroup_mount)
{
	struct origins *origins = g_new(struct origins, 1);
	*origins = (struct origins){ choice, cgroup_names_new(cgroup_mount) };
	return origins;
}

void origins_free(struct origins *origins)
{
	cgroup_names_free(origins->cgroups);
	g_free(origins);
}

static bool is_in_unit(const struct cgroup_name *cgroup, const char *unit)
{
	return g_str_has_suffix(unit, ".slice") ? cgroup_is_in_slice(cgroup->path, unit)
						: fnmatch(unit, cgroup->unit, FNM_NOESCAPE) == 0;
}

static bool is_below(const char *path, const char *top)
{
	size_t length = strlen(top) - g_str_has_suffix(top, "/");
	return strncmp(path, top, length) == 0 && (!path[length] || path[length] == '/');
}

/* The kernel cuts a program's name short. */
static bool is_program(const char *name, const char *pattern)
{
	return fnmatch(pattern, name, 0) == 0 ||
	       (strlen(name) == TASK_NAME_SIZE - 1 && g_str_has_prefix(pattern, name));
}

bool origins_admit(struct origins *origins, const char *program, struct origin origin)
{
	const struct origin_choice *choice = &origins->choice;
	if (!*choice->units && !*choice->cgroups && !*choice->programs)
		return true;
	const struct cgroup_name *cgroup = cgroup_names_find(origins->cgroups, origin.cgroup);
	bool is_chosen = false;
	for (char **unit = choice->units; *unit && !is_chosen; unit++)
		is_chosen = is_in_unit(cgroup, *unit);
	for (char **top = choice->cgroups; *top && !is_chosen; top++)
		is_chosen = is_below(cgroup->path, *top);
	for (char **pattern = choice->programs; *pattern && !is_chosen; pattern++)
		is_chosen = is_program(program, *pattern);
	return is_chosen;
}

struct label_list {
	struct stream_writer *stream;
	uint32_t keys[ABI_LABEL_LIMIT + G_N_ELEMENTS(own_keys)];
	uint32_t values[ABI_LABEL_LIMIT + G_N_ELEMENTS(own_keys)];
	size_t count;
};

static void add_label(struct label_list *list, const char *key, const char *value)
{
	if (!*value)
		return;
	list->keys[list->count] = stream_intern_string(list->stream, key);
	list->values[list->count++] = stream_intern_string(list->stream, value);
}

uint32_t origins_label_set(struct origins *origins, struct stream_writer *stream,
			   const struct sample *sample)
{
	const struct cgroup_name *cgroup =
		cgroup_names_find(origins->cgroups, sample->origin.cgroup);
	char owner[16] = "";
	if (sample->origin.owner != NO_OWNER)
		g_snprintf(owner, sizeof(owner), "%u", sample->origin.owner);

	struct label_list list = { .stream = stream };
	add_label(&list, HOST_LABEL, g_get_host_name());
	add_label(&list, UNIT_LABEL, cgroup->unit);
	add_label(&list, CONTAINER_LABEL, cgroup->container);
	add_label(&list, OWNER_LABEL, owner);
	const struct labels *labels = sample->labels;
	for (uint32_t i = 0; labels && i < labels->count; i++)
		if (!g_strv_contains(own_keys, labels->labels[i].key))
			add_label(&list, labels->labels[i].key, labels->labels[i].value);
	uint32_t span = labels ? stream_intern_string(stream, labels_span(labels)) : 0;
	return stream_intern_label_set(stream, list.keys, list.values, list.count, span);
}
