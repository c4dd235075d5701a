/* Opens tracefs, and reads the folders under its events/. */
#include "collectors/events/tracepoints.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>

#include "base/descriptor.h"
#include "base/failure.h"
#include "base/text/values.h"
#include "collectors/events/messages.h"
#include "collectors/events/pmu.h"
#include "collectors/events/suggestion.h"

static int mount_detached(void)
{
	auto_close int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
		return -errno;
	int root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	return root < 0 ? -errno : root;
}

static int open_tracefs(GError **error)
{
	g_autofree char *mount = scope_find_mount("tracefs", NULL);
	int root = mount ? open(mount, O_PATH | O_CLOEXEC) : mount_detached();
	if (root >= 0 && faccessat(root, "events", R_OK | X_OK, AT_EACCESS) == 0)
		return root;
	if (root == -ENODEV)
		collector_set_error(error, "this kernel has no tracepoints.\n"
					   "Boot one that is built with CONFIG_EVENT_TRACING=y.");
	else if (geteuid())
		collector_set_error(
			error, "the kernel's tracepoints are closed to this user.\n" SUDO_CURE);
	else
		collector_set_error(error, "profd may neither read nor mount tracefs.\nStart the "
					   "container with CAP_SYS_ADMIN, or with the host's "
					   "/sys/kernel/tracing mounted.");
	descriptor_close(&root);
	return -1;
}

static uint64_t read_id(int root, const char *subsystem, const char *name)
{
	/* Those are the records of the function tracer. */
	if (g_str_equal(subsystem, "ftrace"))
		return 0;
	g_autofree char *path = g_strdup_printf("events/%s/%s/id", subsystem, name);
	auto_close int file = openat(root, path, O_RDONLY | O_CLOEXEC);
	char text[24] = "";
	return read(file, text, sizeof(text) - 1) > 0 ? g_ascii_strtoull(text, NULL, 10) : 0;
}

static GPtrArray *list_under(int root)
{
	GPtrArray *all = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) subsystems = folder_list(root, "events");
	for (guint i = 0; i < subsystems->len; i++) {
		const char *subsystem = subsystems->pdata[i];
		g_autofree char *path = g_strconcat("events/", subsystem, NULL);
		g_autoptr(GPtrArray) names = folder_list(root, path);
		for (guint n = 0; n < names->len && !g_str_equal(subsystem, "ftrace"); n++)
			if (!g_str_equal(names->pdata[n], "enable") &&
			    !g_str_equal(names->pdata[n], "filter"))
				g_ptr_array_add(all,
						g_strjoin(":", subsystem, names->pdata[n], NULL));
	}
	return all;
}

uint64_t tracepoint_find(const char *subsystem, const char *name, GError **error)
{
	auto_close int root = open_tracefs(error);
	uint64_t id = root < 0 ? 0 : read_id(root, subsystem, name);
	if (root < 0 || id)
		return id;

	g_autofree char *typed = g_strjoin(":", subsystem, name, NULL);
	g_autofree char *prefixed = g_strdup_printf("%s:%s_%s", subsystem, subsystem, name);
	g_auto(suggestion) near = suggestion_for(typed);
	g_autoptr(GPtrArray) all = list_under(root);
	g_autofree char *as_call = g_strconcat("syscall:", name, NULL);
	g_autofree char *as_entry = g_strconcat("syscalls:sys_enter_", name, NULL);
	const char *meant = NULL;
	for (guint i = 0; i < all->len; i++) {
		suggestion_consider(&near, all->pdata[i]);
		if (g_str_equal(all->pdata[i], prefixed))
			meant = prefixed;
		else if (!meant && g_str_equal(all->pdata[i], as_entry))
			meant = as_call;
	}
	/* Only the letters' case differs. */
	if (near.best && !near.typos) {
		g_auto(GStrv) parts = g_strsplit(near.best, ":", 2);
		id = read_id(root, parts[0], parts[1]);
		if (!id)
			collector_set_error(error,
					    "the tracepoint %s is closed to this user.\n"
					    "Run with sudo.",
					    near.best);
		return id;
	}
	meant = meant ?: near.best;
	g_autofree char *cure = meant ? g_strdup_printf("Did you mean %s?", meant)
				      : g_strdup("List them with `profd events '*:*'`.");
	return usage_fail(error, "this kernel has no tracepoint \"%s\".\n%s", typed, cure);
}

GPtrArray *tracepoints_list(GError **error)
{
	auto_close int root = open_tracefs(error);
	return root < 0 ? NULL : list_under(root);
}
