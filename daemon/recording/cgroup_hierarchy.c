/* Pairs the hierarchies in /proc/self/cgroup with their mounts, and looks at what they hold. */
#include "daemon/recording/cgroup_hierarchy.h"

#include <sys/stat.h>

#include "base/failure.h"
#include "stacks/target/procfs.h"
#include "stacks/target/scope.h"

#define SYSTEMD_HIERARCHY "name=systemd"

struct candidate {
	struct cgroup_hierarchy hierarchy;
	/* systemd keeps its units in no other. */
	bool may_have_units;
};

static void candidate_clear(void *data)
{
	g_free(((struct candidate *)data)->hierarchy.mount);
}

/* Of struct candidate, in order of preference. */
static GArray *list_candidates(void)
{
	GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	g_array_set_clear_func(candidates, candidate_clear);
	g_autofree char *text = procfs_read(NULL, "self/cgroup");
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", 0);
	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		if (g_strv_length(fields) < 3 || !*fields[1])
			continue;
		/* A v1 mount has each of its controllers among its options. */
		g_autofree char *controller = g_strndup(fields[1], strcspn(fields[1], ","));
		struct candidate v1 = { { (uint32_t)g_ascii_strtoull(fields[0], NULL, 10),
					  scope_find_mount("cgroup", controller) },
					g_str_has_suffix(fields[1], SYSTEMD_HIERARCHY) };
		if (v1.hierarchy.mount)
			g_array_insert_val(candidates, v1.may_have_units ? 0 : candidates->len, v1);
	}
	struct candidate v2 = { { 0, scope_find_mount("cgroup2", NULL) }, true };
	if (v2.hierarchy.mount)
		g_array_prepend_val(candidates, v2);
	return candidates;
}

static bool has_folder(const char *top, const char *path)
{
	g_autofree char *folder = g_build_filename(top, path, NULL);
	return g_file_test(folder, G_FILE_TEST_IS_DIR);
}

/* Each of @cgroups that it has counts for more than being in use. */
static unsigned score(const char *mount, char *const *cgroups)
{
	struct stat status;
	unsigned points = stat(mount, &status) == 0 && status.st_nlink > 2;
	for (; *cgroups; cgroups++)
		points += 2 * has_folder(mount, *cgroups);
	return points;
}

/* A cgroup that is nowhere may yet be made. */
static gboolean check_cgroup(const GArray *candidates, const char *chosen, const char *cgroup,
			     GError **error)
{
	if (has_folder(chosen, cgroup))
		return TRUE;
	for (guint i = 0; i < candidates->len; i++) {
		const char *mount = g_array_index(candidates, struct candidate, i).hierarchy.mount;
		if (has_folder(mount, cgroup))
			return collector_fail(error,
					      "cgroup %s is in %s, but profd follows only %s.\n"
					      "Name units and cgroups of one hierarchy.",
					      cgroup, mount, chosen);
	}
	return !has_folder("/sys/fs/cgroup", cgroup) ||
	       collector_fail(error,
			      "cgroup %s begins with the name of a hierarchy.\n"
			      "Give the path behind the second colon in /proc/PID/cgroup.",
			      cgroup);
}

gboolean cgroup_hierarchy_choose(struct cgroup_hierarchy *chosen, bool needs_units,
				 char *const *cgroups, GError **error)
{
	g_autoptr(GArray) candidates = list_candidates();
	struct cgroup_hierarchy best = { 0 };
	unsigned most = 0;
	for (guint i = 0; i < candidates->len; i++) {
		const struct candidate *each = &g_array_index(candidates, struct candidate, i);
		unsigned points = score(each->hierarchy.mount, cgroups);
		if ((each->may_have_units || !needs_units) && (!best.mount || points > most)) {
			best = each->hierarchy;
			most = points;
		}
	}
	if (!best.mount && (needs_units || *cgroups))
		return collector_fail(
			error,
			"%s can match: no cgroup file system that holds them is mounted.\n"
			"Mount cgroup2 at /sys/fs/cgroup, or choose by programs or pids.",
			needs_units ? "no units" : "no cgroups");
	for (; *cgroups; cgroups++)
		if (!check_cgroup(candidates, best.mount, *cgroups, error))
			return FALSE;
	*chosen = (struct cgroup_hierarchy){ best.id, g_strdup(best.mount) };
	return TRUE;
}
