/* Watches each target's pidfd from the main loop. */
#include "daemon/service/supervisor/targets.h"

#include <glib-unix.h>
#include <unistd.h>

struct targets {
	/* Of struct target. */
	GPtrArray *living;
	void (*on_gone)(void *data);
	void *data;
};

struct target {
	struct targets *set;
	uint32_t pid;
	int pidfd;
	guint watch;
};

static void target_free(void *data)
{
	struct target *target = data;
	g_source_remove(target->watch);
	close(target->pidfd);
	g_free(target);
}

static gboolean on_exit_of_target(int pidfd, GIOCondition condition, void *target)
{
	const struct targets *targets = ((struct target *)target)->set;
	g_ptr_array_remove(targets->living, target);
	if (!targets->living->len)
		targets->on_gone(targets->data);
	return G_SOURCE_REMOVE;
}

struct targets *targets_open(const struct peer *owner, const uint32_t *pids, size_t count,
			     void (*on_gone)(void *data), void *data, GError **error)
{
	struct targets *targets = g_new(struct targets, 1);
	*targets = (struct targets){ g_ptr_array_new_with_free_func(target_free), on_gone, data };
	for (size_t i = 0; i < count; i++) {
		int pidfd = access_open_target(owner, (pid_t)pids[i], error);
		if (pidfd < 0) {
			targets_free(targets);
			return NULL;
		}
		struct target *target = g_new(struct target, 1);
		*target =
			(struct target){ targets, pids[i], pidfd,
					 g_unix_fd_add(pidfd, G_IO_IN, on_exit_of_target, target) };
		g_ptr_array_add(targets->living, target);
	}
	return targets;
}

void targets_free(struct targets *targets)
{
	g_ptr_array_unref(targets->living);
	g_free(targets);
}

GArray *targets_list(const struct targets *targets)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (guint i = 0; i < targets->living->len; i++)
		g_array_append_val(pids, ((struct target *)targets->living->pdata[i])->pid);
	return pids;
}
