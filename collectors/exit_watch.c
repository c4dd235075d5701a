/* Waits through pidfds; on kernels before 5.3, by looking at procfs. */
#include "collectors/exit_watch.h"

#include <glib-unix.h>
#include <sys/syscall.h>

#include "base/descriptor.h"
#include "stacks/target/procfs.h"

struct watched {
	pid_t pid;
	int descriptor;
	guint source;
	bool has_exited;
};

struct exit_watch {
	unsigned count;
	struct watched each[];
};

static gboolean on_exit_seen(int descriptor, GIOCondition condition, void *data)
{
	struct watched *watched = data;
	watched->has_exited = true;
	watched->source = 0;
	return G_SOURCE_REMOVE;
}

struct exit_watch *exit_watch_new(const struct scope *scope)
{
	struct exit_watch *watch =
		g_malloc0(sizeof(*watch) + scope->pid_count * sizeof(struct watched));
	watch->count = scope->pid_count;
	for (unsigned i = 0; i < watch->count; i++) {
		struct watched *watched = &watch->each[i];
		watched->pid = scope->pids[i];
		watched->descriptor = (int)syscall(SYS_pidfd_open, watched->pid, 0);
		if (watched->descriptor >= 0)
			watched->source =
				g_unix_fd_add(watched->descriptor, G_IO_IN, on_exit_seen, watched);
	}
	return watch;
}

void exit_watch_free(struct exit_watch *watch)
{
	for (unsigned i = 0; i < watch->count; i++) {
		g_clear_handle_id(&watch->each[i].source, g_source_remove);
		descriptor_close(&watch->each[i].descriptor);
	}
	g_free(watch);
}

bool exit_watch_is_over(struct exit_watch *watch)
{
	for (unsigned i = 0; i < watch->count; i++) {
		struct watched *watched = &watch->each[i];
		if (watched->descriptor < 0 && !watched->has_exited)
			watched->has_exited = !procfs_live_thread(watched->pid);
		if (!watched->has_exited)
			return false;
	}
	return watch->count > 0;
}
