/* Which processes a scope holds right now, and whether it can be profiled at all. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

enum scope_kind { SCOPE_PROCESSES, SCOPE_CGROUP, SCOPE_ALL };

struct scope {
	enum scope_kind kind;
	/* These, with all their descendants. */
	const pid_t *pids;
	unsigned pid_count;
	/* The one pid is profd's own child, which counts from its exec on. */
	bool starts_at_exec;
	/* A folder of the cgroup2 file system; those below it count too. */
	const char *cgroup;
	/* Of all those, only what the user @owner may see, and nothing of the kernel. Only the bpf
	 * collector can see to that. */
	bool is_for_owner;
	uid_t owner;
};

/* An array of pid_t. profd itself is in it only for a scope that is not made of pids. */
GArray *scope_list_processes(const struct scope *scope);

/* Fails where procfs is not of our pid namespace, or a named process is missing or a stranger's. */
gboolean scope_check(const struct scope *scope, GError **error);

/* "pid 12 (redis-server)", for messages. */
char *scope_describe(const struct scope *scope);

/* "pid 12 is traced by gdb (pid 13)"; NULL where it has no tracer. */
char *scope_describe_tracer(pid_t pid);

/* The kernel opens a process only to one with the same group. Where @pid has not the @present one
 * but another that is @held: "runs with your group 5, ...", with the cure. Else NULL. */
char *scope_describe_other_group(pid_t pid, gid_t present, const gid_t *held, size_t count);

/* Where a file system of @type is mounted, with @option unless that is NULL; or NULL. */
char *scope_find_mount(const char *type, const char *option);

/* A cgroup as /proc/PID/cgroup shows it, from that or from its folder under @mount, which is NULL
 * for the usual places. Looks at no file. */
char *scope_cgroup_path(const char *name, const char *mount);

/* The folder for a cgroup as people name it: by its folder, or as /proc/PID/cgroup shows it. */
char *scope_find_cgroup(const char *name, GError **error);
/* The same for another user's @name: it looks nowhere but under the cgroup2 mount. */
char *scope_find_mounted_cgroup(const char *name, GError **error);
