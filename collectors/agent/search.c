/* Watches the recording's processes for the agent's library among their mappings. */
#include "collectors/agent/search.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "collectors/agent/announce_socket.h"
#include "collectors/agent/sandbox_watch.h"
#include "stacks/target/broker.h"

/* The library is mapped a moment before its constructor has run. */
#define ATTEMPTS 20
#define LONGEST_START (2 * SECOND)

struct candidate {
	guint mapping_count;
	unsigned attempts;
	bool is_explained;
};

struct search {
	struct capture *capture;
	struct search_handler handler;
	struct process_watcher watcher;
	/* From struct process to struct candidate. */
	GHashTable *candidates;
	/* By pid: when its last agent that was heard started. */
	GHashTable *heard;
	/* By pid: its enum role. */
	GHashTable *roles;
	bool has_missed;
};

/* The news of these come in either order. */
enum role { ROLE_GO = 1, ROLE_PARENT = 2 };

static void add_role(struct search *search, pid_t pid, enum role role)
{
	int roles =
		role | GPOINTER_TO_INT(g_hash_table_lookup(search->roles, GINT_TO_POINTER(pid)));
	g_hash_table_insert(search->roles, GINT_TO_POINTER(pid), GINT_TO_POINTER(roles));
	if (roles == (ROLE_GO | ROLE_PARENT))
		search->handler.child_of_go(search->handler.data, pid);
}

void search_hear_of_go(struct search *search, pid_t pid)
{
	add_role(search, pid, ROLE_GO);
}

static void on_found(void *data, struct process *process)
{
	struct search *search = data;
	g_hash_table_insert(search->candidates, process_ref(process), g_new0(struct candidate, 1));
}

static const struct mapping *find_agent(const struct process *process)
{
	for (guint i = 0; i < process->space.mappings->len; i++) {
		const struct mapping *mapping = address_space_at(&process->space, i);
		if (mapping->file.path && strstr(mapping->file.path, "/libprofd-agent.so"))
			return mapping;
	}
	return NULL;
}

void search_hear(struct search *search, pid_t pid, uint64_t time)
{
	g_hash_table_insert(search->heard, GINT_TO_POINTER(pid), GSIZE_TO_POINTER(time));
}

/* Each program that a recording has started announces its agent. A forked one's parent tells. */
static void check_heard(struct search *search, const struct process *process)
{
	const struct candidate *candidate = g_hash_table_lookup(search->candidates, process);
	const struct mapping *agent = find_agent(process);
	uint64_t heard =
		GPOINTER_TO_SIZE(g_hash_table_lookup(search->heard, GINT_TO_POINTER(process->pid)));
	if (search->has_missed || !search->capture->options->scope.starts_at_exec || !agent ||
	    !candidate || candidate->is_explained || process->is_forked || process->read_time ||
	    heard >= agent->stamp)
		return;
	search->has_missed = true;
	capture_note(search->capture,
		     "pid %d (%s) loaded the agent, and ended before profd heard from it.\n"
		     "Its events need room under `ulimit -f`, `-n` and `-v`, profd's variables and "
		     "network namespace, and no seccomp filter from before its start.",
		     process->pid, process->name);
}

static void on_forgotten(void *data, struct process *process)
{
	struct search *search = data;
	add_role(search, process->parent_pid, ROLE_PARENT);
	check_heard(search, process);
	g_hash_table_remove(search->candidates, process);
}

struct search *search_new(struct capture *capture, const struct search_handler *handler)
{
	struct search *search = g_new(struct search, 1);
	*search = (struct search){
		.capture = capture,
		.handler = *handler,
		.watcher = { on_found, on_forgotten, search },
		.candidates =
			g_hash_table_new_full(NULL, NULL, (GDestroyNotify)process_unref, g_free),
		.heard = g_hash_table_new(NULL, NULL),
		.roles = g_hash_table_new(NULL, NULL),
	};
	process_table_watch(capture->processes, &search->watcher);
	return search;
}

void search_finish(struct search *search)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, search->candidates);
	for (struct process *process; g_hash_table_iter_next(&each, (void **)&process, NULL);)
		if (process->has_ended)
			check_heard(search, process);
}

void search_free(struct search *search)
{
	process_table_unwatch(search->capture->processes, &search->watcher);
	g_hash_table_unref(search->candidates);
	g_hash_table_unref(search->heard);
	g_hash_table_unref(search->roles);
	g_free(search);
}

static bool is_due(const struct process *process, struct candidate *candidate)
{
	if (process->has_ended || process->is_before_command)
		return false;
	if (!candidate->attempts && candidate->mapping_count != process->space.mappings->len) {
		candidate->mapping_count = process->space.mappings->len;
		candidate->attempts = find_agent(process) != NULL;
	}
	return candidate->attempts && candidate->attempts <= ATTEMPTS;
}

static enum agent_search open_agent(pid_t pid, int *fd)
{
	if (!broker_is_connected())
		return finder_open(pid, fd);
	*fd = broker_open_by_id(BROKER_AGENT, pid);
	return *fd >= 0 ? AGENT_FOUND : (enum agent_search)MIN(errno, AGENT_FORBIDDEN);
}

/* An agent that is on has started by the time that its program first sleeps. */
static bool is_held_off(const struct process *process)
{
	struct task_status status;
	int fd = -1;
	bool is_off = !process->is_forked && sandbox_filter_count(process->pid) &&
		      procfs_status(process->pid, 0, &status) &&
		      (status.state == 'S' ||
		       clock_since_boot(clock_now()) - status.start_time > LONGEST_START) &&
		      open_agent(process->pid, &fd) == AGENT_ABSENT;
	descriptor_close(&fd);
	return is_off;
}

/* Returns whether the agent's descriptor may be on its way to the program's own recording. */
static bool look_into(struct search *search, struct process *process)
{
	struct candidate *candidate = g_hash_table_lookup(search->candidates, process);
	if (!candidate || search->handler.is_linked(search->handler.data, process->pid))
		return false;
	int fd = -1;
	enum agent_search result = open_agent(process->pid, &fd);
	if (result == AGENT_CLOSED && candidate->attempts < ATTEMPTS &&
	    announce_socket_any_is_pending(process->pid)) {
		candidate->attempts++;
		return true;
	}
	/* It may have arrived since. */
	if (result == AGENT_CLOSED)
		result = open_agent(process->pid, &fd);
	if (result == AGENT_ABSENT && is_held_off(process))
		result = AGENT_SANDBOXED;
	candidate->is_explained = result != AGENT_ABSENT;
	candidate->attempts = result == AGENT_ABSENT ? candidate->attempts + 1 : ATTEMPTS + 1;
	if (result != AGENT_ABSENT)
		search->handler.found(search->handler.data, process->pid, result, fd);
	return false;
}

bool search_run(struct search *search)
{
	/* The handler may change the process table. */
	g_autoptr(GPtrArray) due = g_ptr_array_new_with_free_func((GDestroyNotify)process_unref);
	GHashTableIter each;
	g_hash_table_iter_init(&each, search->candidates);
	for (void *process, *candidate; g_hash_table_iter_next(&each, &process, &candidate);)
		if (is_due(process, candidate))
			g_ptr_array_add(due, process_ref(process));
	bool is_awaited = false;
	for (guint i = 0; i < due->len; i++)
		is_awaited |= look_into(search, due->pdata[i]);
	return is_awaited;
}
