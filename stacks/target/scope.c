/* Lists and checks the processes of a scope through procfs and the cgroup file system. */
#include "stacks/target/scope.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/failure.h"
#include "stacks/target/procfs.h"

#define MOST_PIDS_DESCRIBED 4

static void list_cgroup(const char *top, GArray *pids)
{
	g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(folders, g_strdup(top));
	for (guint i = 0; i < folders->len; i++) {
		const char *folder = folders->pdata[i];
		g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
		g_autofree char *text = NULL;
		if (g_file_get_contents(path, &text, NULL, NULL))
			procfs_parse_ids(text, pids);
		g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
		for (const char *name; entries && (name = g_dir_read_name(entries));) {
			g_autofree char *child = g_build_filename(folder, name, NULL);
			if (g_file_test(child, G_FILE_TEST_IS_DIR))
				g_ptr_array_add(folders, g_steal_pointer(&child));
		}
	}
}

static void add_once(GArray *pids, GHashTable *seen, pid_t pid)
{
	if (pid != getpid() && g_hash_table_add(seen, GINT_TO_POINTER(pid)))
		g_array_append_val(pids, pid);
}

static void list_families(const struct scope *scope, GArray *pids)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	for (unsigned i = 0; i < scope->pid_count; i++)
		add_once(pids, seen, scope->pids[i]);
	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autoptr(GArray) tids = procfs_list_threads(pid);
		g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(pid_t));
		for (guint t = 0; t < tids->len; t++)
			procfs_list_children(pid, g_array_index(tids, pid_t, t), children);
		for (guint c = 0; c < children->len; c++)
			add_once(pids, seen, g_array_index(children, pid_t, c));
	}
}

GArray *scope_list_processes(const struct scope *scope)
{
	if (scope->kind == SCOPE_ALL)
		return procfs_list_processes();
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	if (scope->kind == SCOPE_CGROUP)
		list_cgroup(scope->cgroup, pids);
	else
		list_families(scope, pids);
	return pids;
}

char *scope_describe_other_group(pid_t pid, gid_t present, const gid_t *held, size_t count)
{
	int64_t group = procfs_status_number(pid, "Gid", 10);
	for (size_t i = 0; group != present && i < count; i++)
		if (held[i] == group)
			return g_strdup_printf("runs with your group %u, and profd with group %u, "
					       "as after newgrp or sg.\n"
					       "Change to its group with `newgrp $(ps -o group= -p "
					       "%d)`, or run with sudo.",
					       held[i], present, pid);
	return NULL;
}

static gboolean refuse_stranger(pid_t pid, const char *name, GError **error)
{
	uid_t owner = (uid_t)procfs_status_number(pid, "Uid", 10);
	g_autofree gid_t *held = g_new(gid_t, NGROUPS_MAX);
	int count = owner == geteuid() ? getgroups(NGROUPS_MAX, held) : 0;
	g_autofree char *other_group =
		scope_describe_other_group(pid, getegid(), held, MAX(count, 0));
	if (other_group)
		return collector_fail(error, "cannot attach to pid %d (%s): it %s", pid, name,
				      other_group);
	if (owner == geteuid())
		return collector_fail(
			error,
			"cannot attach to pid %d (%s): it has more rights than profd, "
			"or has made itself undumpable.\nRun with sudo%s.",
			pid, name, owner ? "" : ", with CAP_SYS_PTRACE");
	const struct passwd *user = getpwuid(owner);
	g_autofree char *number = g_strdup_printf("%u", owner);
	return collector_fail(error,
			      "cannot attach to pid %d (%s): it belongs to user %s.\n"
			      "Run with sudo, or as that user.",
			      pid, name, user ? user->pw_name : number);
}

static gboolean check_process(pid_t pid, GError **error)
{
	struct task_status status;
	if (!procfs_status(pid, pid, &status))
		return collector_fail(error,
				      "cannot attach to pid %d: there is no such process.\n"
				      "Find its pid with `pgrep NAME` or `ps`.",
				      pid);
	int64_t leader = procfs_status_number(pid, "Tgid", 10);
	if (leader > 0 && leader != pid)
		return collector_fail(
			error,
			"cannot attach to %d: it is a thread of pid %d.\n"
			"Give that pid, and pick the thread with `profd report --thread %d`.",
			pid, (int)leader, pid);
	if (pid == getpid())
		return collector_fail(
			error, "cannot attach to pid %d: it is this profd.\nGive another pid.",
			pid);
	pid_t live = procfs_live_thread(pid);
	if (!live)
		return collector_fail(error,
				      "cannot attach to pid %d (%s): it has already exited.\n"
				      "Start a short program with `profd record -- COMMAND`.",
				      pid, status.name);
	g_autofree char *maps = procfs_read(NULL, "%d/task/%d/maps", pid, live);
	if (!maps && (errno == EACCES || errno == EPERM))
		return refuse_stranger(pid, status.name, error);
	return TRUE;
}

gboolean scope_check(const struct scope *scope, GError **error)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);
	if (!self || g_ascii_strtoll(self, NULL, 10) != getpid())
		return collector_fail(error, "/proc does not show profd's own pid namespace.\n"
					     "Mount one that does: mount -t proc proc /proc");
	for (unsigned i = 0; i < scope->pid_count; i++)
		if (!check_process(scope->pids[i], error))
			return FALSE;
	return TRUE;
}

char *scope_describe(const struct scope *scope)
{
	if (scope->kind == SCOPE_ALL)
		return g_strdup("all processes");
	if (scope->kind == SCOPE_CGROUP)
		return g_strdup_printf("cgroup %s", scope->cgroup);
	GString *text = g_string_new(scope->pid_count > 1 ? "pids" : "pid");
	for (unsigned i = 0; i < MIN(scope->pid_count, MOST_PIDS_DESCRIBED); i++) {
		struct task_status status;
		g_string_append_printf(text, "%s %d", i ? "," : "", scope->pids[i]);
		if (procfs_status(scope->pids[i], scope->pids[i], &status))
			g_string_append_printf(text, " (%s)", status.name);
	}
	if (scope->pid_count > MOST_PIDS_DESCRIBED)
		g_string_append_printf(text, " and %u more",
				       scope->pid_count - MOST_PIDS_DESCRIBED);
	return g_string_free(text, FALSE);
}

char *scope_describe_tracer(pid_t pid)
{
	pid_t tracer = (pid_t)procfs_status_number(pid, "TracerPid", 10);
	struct task_status status;
	/* Another profd lets go again at once. */
	if (tracer <= 0 || !procfs_status(tracer, 0, &status) || g_str_equal(status.name, "profd"))
		return NULL;
	return g_strdup_printf("pid %d is traced by %s (pid %d)", pid, status.name, tracer);
}

static bool is_cgroup_folder(const char *path)
{
	struct statfs system;
	return statfs(path, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC &&
	       g_file_test(path, G_FILE_TEST_IS_DIR);
}

char *scope_find_mount(const char *type, const char *option)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *folder = NULL;
	for (const struct mntent *mount; mounts && !folder && (mount = getmntent(mounts));)
		if (g_str_equal(mount->mnt_type, type) && (!option || hasmntopt(mount, option)))
			folder = g_strdup(mount->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return folder;
}

char *scope_cgroup_path(const char *name, const char *mount)
{
	const char *const mounts[] = { mount ?: "/sys/fs/cgroup/unified",
				       mount ?: "/sys/fs/cgroup" };
	name += g_str_has_prefix(name, "0::") ? strlen("0::") : 0;
	g_autofree char *path = g_canonicalize_filename(name + strspn(name, "/"), "/");
	for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++)
		if (g_str_has_prefix(path, mounts[i]) && strchr("/", path[strlen(mounts[i])]))
			return g_build_filename("/", path + strlen(mounts[i]), NULL);
	return g_steal_pointer(&path);
}

char *scope_find_cgroup(const char *name, GError **error)
{
	return is_cgroup_folder(name) ? g_canonicalize_filename(name, NULL)
				      : scope_find_mounted_cgroup(name, error);
}

char *scope_find_mounted_cgroup(const char *name, GError **error)
{
	g_autofree char *mount = scope_find_mount("cgroup2", NULL);
	if (!mount) {
		collector_set_error(error,
				    "cannot find cgroup %s: no cgroup2 file system is mounted.\n"
				    "Mount one, or give the pids instead.",
				    name);
		return NULL;
	}
	g_autofree char *path = scope_cgroup_path(name, mount);
	g_autofree char *folder = g_build_filename(mount, path, NULL);
	if (is_cgroup_folder(folder))
		return g_canonicalize_filename(folder, NULL);
	collector_set_error(error,
			    "cannot find cgroup %s: there is no such folder under %s.\n"
			    "Give the path behind \"0::\" in /proc/PID/cgroup.",
			    name, mount);
	return NULL;
}
