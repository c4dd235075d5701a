/* Enters each thread of a core as a crash reporter does a held one. */
#include "daemon/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>

#include "base/failure.h"
#include "collectors/wall/system_calls.h"
#include "daemon/snapshot/signal_names.h"
#include "stacks/symbols/downloader.h"
#include "stacks/target/core/core_process.h"

/* gcore's signal is that of its own stop or of a breakpoint, unless gdb has caught a crash. */
static void enter_signal(struct snapshot_thread *thread, const struct core_file *core)
{
	const siginfo_t *info = &core->signal;
	if (!signal_dumps_core(info->si_signo) || (core->is_from_gdb && info->si_signo == SIGTRAP))
		return;
	thread->has_crashed = true;
	thread->signal = (struct signal_facts){ info->si_signo, info->si_code,
						info->si_code <= 0 ? (uint32_t)info->si_pid
								   : (uintptr_t)info->si_addr };
	const struct core_segment *stack =
		core_file_segment(core, thread->sample.registers.values[REGISTER_SP]);
	thread->has_overflowed = snapshot_is_overflow(thread, !stack || !(stack->flags & PF_W));
}

static void enter_thread(struct snapshot *snapshot, const struct core_thread *saved)
{
	struct process *process = snapshot->process;
	/* A core has the name of the main thread alone. */
	struct snapshot_thread *thread = snapshot_add_thread(
		snapshot,
		thread_new(process, saved->tid, saved->tid == process->pid ? process->name : ""));
	thread->sample.registers = saved->registers;
	if (snapshot->threads->len == 1)
		enter_signal(thread, snapshot->core->core);
	bool was_refused = thread->signal.number == SIGSYS && thread->signal.code > 0;
	thread->sample.state = saved->was_waiting ? THREAD_SLEEPING : THREAD_RUNNING;
	if (saved->was_waiting || was_refused)
		thread->sample.system_call = system_call_name(saved->system_call);
	snapshot_unwind(snapshot, thread);
}

static bool has_unnamed_compiled_code(const struct snapshot *snapshot)
{
	for (guint i = 0; i < snapshot->threads->len; i++) {
		const GPtrArray *frames =
			((struct snapshot_thread *)snapshot->threads->pdata[i])->frames;
		for (guint j = 0; j < frames->len; j++)
			if (((const struct named_frame *)frames->pdata[j])->frame.kind == FRAME_JIT)
				return true;
	}
	return false;
}

struct snapshot *core_dump_read(const char *path, const struct naming_options *naming,
				GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0) {
		collector_set_error(error, "cannot read %s: %s.\n%s", path, g_strerror(errno),
				    errno == EACCES
					    ? "Run with sudo, or as the user whose program it was."
					    : "/proc/sys/kernel/core_pattern says where cores go.");
		return NULL;
	}
	struct core_file *core = core_file_open(fd, path, error);
	if (!core)
		return NULL;
	struct snapshot *snapshot = snapshot_new_empty(core->pid, naming);
	snapshot->core = core_process_new(
		core, &(struct core_search){ snapshot->capture->images, naming->symbol_folders,
					     &snapshot->capture->notes, downloader_fetch_file });
	snapshot->process = process_ref(snapshot->core->process);
	snapshot->time = CLAMP(core->status.st_mtim.tv_sec, 0, UINT32_MAX) * G_USEC_PER_SEC +
			 core->status.st_mtim.tv_nsec / 1000;
	for (guint i = 0; i < core->threads->len; i++)
		enter_thread(snapshot, &g_array_index(core->threads, struct core_thread, i));
	/* The list of modules needs no more than the core says of the files that no stack has. */
	snapshot->core->search.download = NULL;
	snapshot->core->search.notes = NULL;
	if (has_unnamed_compiled_code(snapshot))
		snapshot_note(
			snapshot,
			"code that was compiled at run time has no names in a core.\n"
			"Dump the live process, or start it with `profd record --crash-dir`.");
	return snapshot;
}
