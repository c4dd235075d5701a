/* Makes events of the anonymous ranges in procfs. */
#include "collectors/agent/earlier_mappings.h"

#include <profd/agent.h>
#include <string.h>

#include "base/clock.h"
#include "collectors/agent/state.h"

/* As the agent writes a mapping_change. */
struct record {
	uint64_t head, address, length, action, detail;
};

static bool is_anonymous(const char *name)
{
	return !*name || g_str_has_prefix(name, "[anon") ||
	       g_str_equal(name, "/dev/zero (deleted)");
}

/* start-end rwxp offset major:minor inode name */
static void add_line(GArray *records, char *line)
{
	char *rights, *name;
	uint64_t start = strtoull(line, &rights, 16);
	if (*rights != '-')
		return;
	uint64_t end = strtoull(rights + 1, &name, 16);
	rights = name += strspn(name, " ");
	for (int column = 0; column < 4; column++) {
		name += strcspn(name, " ");
		name += strspn(name, " ");
	}
	if (!*rights || !is_anonymous(name))
		return;
	/* Only smaps has the flags, and is slow. A reservation seldom lacks MAP_NORESERVE. */
	bool is_reserved = g_str_has_prefix(rights, "---");
	struct record record = { EVENT_mapping_change, start, end - start,
				 is_reserved ? PROFD_MAPPING_RESERVED : PROFD_MAPPING_WRITABLE,
				 is_reserved ? PROFD_MAPPING_NORESERVE : 0 };
	g_array_append_val(records, record);
}

void earlier_mappings_read(struct link *link, bool is_late)
{
	struct task_status status;
	if (!event_set_has(&link->selected, EVENT_mapping_change) ||
	    (!is_late && !(procfs_status(link->pid, link->pid, &status) && status.is_forked)))
		return;
	g_autofree char *maps = procfs_read(NULL, "%d/maps", link->pid);
	link->inherited_mappings_time = is_late ? 0 : clock_now();
	if (!maps || !listener_has_writer(link->listener))
		return;
	link->earlier_mappings = g_array_new(FALSE, FALSE, sizeof(struct record));
	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
		add_line(link->earlier_mappings, line);
}

void earlier_mappings_check(struct link *link, const struct event *sample, uint64_t time)
{
	uint64_t action = sample->fields[2];
	if (time >= link->inherited_mappings_time || link->collector->has_noted_early_change ||
	    (action != PROFD_MAPPING_OPENED && action != PROFD_MAPPING_REMAP_END))
		return;
	link->collector->has_noted_early_change = true;
	capture_note(link->capture,
		     "a child called mprotect or mremap before profd had read its ranges.\n"
		     "What that added to a range from its parent is missing from mapped memory.");
}

void earlier_mappings_deliver(struct link *link, struct thread *thread, uint64_t time)
{
	g_autoptr(GArray) records = g_steal_pointer(&link->earlier_mappings);
	for (guint i = 0; records && i < records->len; i++) {
		g_autofree struct run *run =
			run_new(RUN_EARLIER, 0, time, &g_array_index(records, struct record, i),
				sizeof(struct record) / sizeof(uint64_t));
		struct thread_events events = { .thread = thread,
						.run = run,
						.catalogue = link->catalogue,
						.selected = &link->selected };
		link->capture->sink->take_events(link->capture->sink, &events);
	}
}
