/* Knows where runtimes put those files, and tells the user of any that cannot be used. */
#include "stacks/runtimes/jit/code_files.h"

#include <unistd.h>

#include "base/clock.h"
#include "stacks/runtimes/jit/store.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/root_folder.h"

#define SPARED_DESCRIPTORS 256
/* Names from an older snapshot are marked. Java frees and reuses code within some seconds. */
#define SNAPSHOT_LIFE (10 * SECOND)

void code_files_init(struct code_files *files, struct jit_store *store, struct process *process,
		     struct code_map *map)
{
	/* Of a process that is gone, the likeliest thing is that it was like profd. */
	int64_t user = process->has_ended ? -1 : procfs_status_number(process->pid, "Uid", 10);
	*files = (struct code_files){
		.store = store,
		.process = process,
		.map = map,
		.own_pid = task_own_id(process->pid, process->pid) ?: process->pid,
		.user = user >= 0 ? (uid_t)user : geteuid(),
		.clock_lead = time_namespace_offsets(process->pid).monotonic -
			      time_namespace_offsets(getpid()).monotonic,
	};
}

void code_files_close_found(struct code_files *files)
{
	g_clear_pointer(&files->perf_map, code_file_free);
	g_clear_pointer(&files->jitdump, code_file_free);
}

void code_files_clear(struct code_files *files)
{
	code_files_close_found(files);
	g_clear_pointer(&files->rundown, code_file_free);
	g_clear_pointer(&files->loads, code_file_free);
	g_clear_pointer(&files->history, code_history_free);
}

static struct code_file *open_trace(struct code_files *files, int descriptor, const char *what,
				    code_reader *read)
{
	if (descriptor < 0)
		return NULL;
	struct code_file *trace = code_file_new(descriptor, what, read, files->map);
	trace->reading.history = files->history;
	return trace;
}

void code_files_give_traces(struct code_files *files, struct code_traces traces)
{
	files->history = code_history_new();
	files->rundown = open_trace(files, traces.rundown, "its rundown", traces.read);
	files->loads = open_trace(files, traces.loads, "its method events", traces.read);
	files->find_function = traces.find_function;
}

/* Returns whether it has opened a new file. */
static bool try_path(struct code_files *files, struct code_file **file, const char *path,
		     code_reader *read)
{
	const struct code_file_writer writer = {
		.root = root_folder_descriptor(files->process->root),
		.pid = files->has_told_refusal ? 0 : files->process->pid,
		.user = files->user,
		.start_time = files->process->start_time,
	};
	const char *refusal;
	int descriptor = code_file_open(&writer, path, &refusal);
	if (descriptor >= 0 && !may_keep_descriptor(descriptor, SPARED_DESCRIPTORS))
		refusal = "profd has too many files open";
	bool is_new = descriptor >= 0 && !refusal && !(*file && code_file_is(*file, descriptor));
	if (is_new) {
		g_clear_pointer(file, code_file_free);
		*file = code_file_new(descriptor, path, read, files->map);
	} else if (descriptor >= 0) {
		close(descriptor);
	}
	if (refusal && !files->has_told_refusal)
		notes_add(files->store->notes,
			  "%s is not used to name the code of pid %d: %s.\n"
			  "Remove it, and have the process write its own.",
			  path, files->process->pid, refusal);
	files->has_told_refusal |= refusal != NULL;
	return is_new;
}

/* Nothing tells what the process has freed or compiled between a snapshot and its first reading. */
static void judge_perf_map(struct code_files *files, const char *path, const char *command)
{
	pid_t pid = files->process->pid;
	struct code_reading *reading = &files->perf_map->reading;
	reading->edition = ++files->edition;
	reading->expects_rewrites = command != NULL;
	files->has_snapshot = command || (!files->process->has_ended &&
					  code_file_is_closed_in(files->perf_map, pid));
	uint64_t age = code_file_age(files->perf_map);
	if (!files->has_snapshot || age <= clock_now() - files->store->start_time)
		return;
	reading->is_stale = age > SNAPSHOT_LIFE;
	g_autofree char *number = g_strdup_printf("%d", pid);
	g_autoptr(GString) cure = g_string_new("Have the process write it again");
	if (command)
		g_string_printf(cure, "Run `%s`", command);
	g_string_replace(cure, "PID", number, 0);
	notes_add(files->store->notes,
		  "%s is %.1f s old, and pid %d does not keep it up to date. Until it is written "
		  "again, newer code has no name, or a wrong one%s.\n"
		  "%s before the recording ends.",
		  path, (double)age / SECOND, pid,
		  reading->is_stale ? " that ends in" STALE_NAME_MARK : "", cure->str);
}

bool code_files_have_dropped(const struct code_files *files, const struct jit_code *code)
{
	return files->has_snapshot && code->edition && code->edition != files->edition;
}

void code_files_search(struct code_files *files, const char *snapshot_command)
{
	char path[64];
	if (!files->perf_map || !code_file_is_linked(files->perf_map)) {
		g_snprintf(path, sizeof(path), "/tmp/perf-%d.map", files->own_pid);
		if (try_path(files, &files->perf_map, path, perf_map_read))
			judge_perf_map(files, path, snapshot_command);
	}
	if (!files->jitdump) {
		g_snprintf(path, sizeof(path), "/tmp/jit-%d.dump", files->own_pid);
		/* A runtime maps the start of its jitdump as code, so that profilers hear of it. */
		const char *marked =
			address_space_find_path(&files->process->space, strrchr(path, '/'));
		try_path(files, &files->jitdump, marked ?: path, jitdump_read);
	}
}

static bool read_file(struct code_files *files, struct code_file *file, size_t budget)
{
	if (!file)
		return true;
	file->reading.clock_lead = files->clock_lead;
	file->reading.has_news = false;
	bool is_done = code_file_read(file, budget);
	files->has_news |= file->reading.has_news;
	if (file == files->rundown || file == files->loads)
		code_file_discard_read(file);
	g_autofree char *problem = code_file_take_problem(file);
	if (problem)
		notes_add(files->store->notes,
			  "newer code of pid %d has no names: profd stopped reading %s.\n"
			  "Restart the process, so that it writes a new file.",
			  files->process->pid, problem);
	return is_done;
}

bool code_files_read(struct code_files *files, size_t budget)
{
	/* The jitdump's exact times then count for more than the map's rough ones. */
	bool is_done = read_file(files, files->perf_map, budget);
	if (files->perf_map)
		files->edition = files->perf_map->reading.edition;
	is_done &= read_file(files, files->jitdump, budget);
	is_done &= read_file(files, files->rundown, budget);
	return read_file(files, files->loads, budget) && is_done;
}
