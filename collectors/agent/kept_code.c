/* Replays the state table straight into the process's map of code. */
#include "collectors/agent/kept_code.h"

#include "collectors/agent/code_events.h"
#include "collectors/agent/listener.h"
#include "collectors/agent/replay.h"

struct loading {
	struct capture *capture;
	struct process *process;
	const struct catalogue *catalogue;
	bool has_code;
};

static void take_run(void *data, struct run *run)
{
	struct loading *loading = data;
	struct event event;
	run_read(run, loading->catalogue, 0, &event);
	code_events_take(loading->capture, loading->process, &event);
	loading->has_code |= event.type->id == EVENT_jit_done;
	g_free(run);
}

bool kept_code_load(struct capture *capture, struct process *process, int fd)
{
	g_autoptr(catalogue) own = catalogue_new_own();
	g_autoptr(listener) onlooker = listener_look(fd, own, NULL);
	if (!onlooker)
		return false;
	struct loading loading = { capture, process, onlooker->memory.catalogue, false };
	replay_all(&onlooker->memory,
		   &(struct ring_handler){ .take_run = take_run, .data = &loading });
	return loading.has_code;
}
