/* Knows where runtimes put those files, and tells the user of any that cannot be used. */
#include "collectors/runtime/code_files.h"

#include <unistd.h>

#include "collectors/image/safe_open.h"
#include "collectors/process/own_id.h"
#include "collectors/process/root_folder.h"
#include "collectors/process/time_namespace.h"

#define SPARED_DESCRIPTORS 256

void code_files_init(struct code_files *files, struct capture *capture, struct process *process,
		     struct code_map *map)
{
	/* Of a process that is gone, the likeliest thing is that it was like profd. */
	int64_t user = process->has_ended ? -1 : procfs_status_number(process->pid, "Uid", 10);
	*files = (struct code_files){
		.capture = capture,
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

static struct code_file *open_trace(struct code_files *files, int descriptor, const char *what)
{
	if (descriptor < 0)
		return NULL;
	struct code_file *trace = code_file_new(descriptor, what, nettrace_read, files->map);
	code_file_reading(trace)->history = files->history;
	return trace;
}

void code_files_give_traces(struct code_files *files, int rundown, int loads)
{
	files->history = code_history_new();
	files->rundown = open_trace(files, rundown, "its rundown");
	files->loads = open_trace(files, loads, "its method events");
}

static void try_path(struct code_files *files, struct code_file **file, const char *path,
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
	if (descriptor >= 0 && !refusal && !(*file && code_file_is(*file, descriptor))) {
		g_clear_pointer(file, code_file_free);
		*file = code_file_new(descriptor, path, read, files->map);
	} else if (descriptor >= 0) {
		close(descriptor);
	}
	if (refusal && !files->has_told_refusal)
		capture_note(files->capture,
			     "%s is not used to name the code of pid %d: %s.\n"
			     "Remove it, and have the process write its own.",
			     path, files->process->pid, refusal);
	files->has_told_refusal |= refusal != NULL;
}

void code_files_search(struct code_files *files)
{
	char path[64];
	if (!files->perf_map || !code_file_is_linked(files->perf_map)) {
		g_snprintf(path, sizeof(path), "/tmp/perf-%d.map", files->own_pid);
		try_path(files, &files->perf_map, path, perf_map_read);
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
	code_file_reading(file)->clock_lead = files->clock_lead;
	bool is_done = code_file_read(file, budget);
	g_autofree char *problem = code_file_take_problem(file);
	if (problem)
		capture_note(files->capture,
			     "newer code of pid %d has no names: profd stopped reading %s.\n"
			     "Restart the process, so that it writes a new file.",
			     files->process->pid, problem);
	return is_done;
}

static bool read_trace(struct code_files *files, struct code_file *trace, size_t budget)
{
	bool is_done = read_file(files, trace, budget);
	if (trace)
		code_file_discard_read(trace);
	return is_done;
}

bool code_files_read(struct code_files *files, size_t budget)
{
	/* The jitdump's exact times then count for more than the map's rough ones. */
	bool is_done = read_file(files, files->perf_map, budget);
	is_done &= read_file(files, files->jitdump, budget);
	is_done &= read_trace(files, files->rundown, budget);
	return read_trace(files, files->loads, budget) && is_done;
}
