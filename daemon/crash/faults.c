/* Copies the hand-over before it looks at it, and keeps only what names a thread of the process. */
#include "daemon/crash/faults.h"

#include <signal.h>
#include <unistd.h>

#include "base/failure.h"
#include "collectors/agent/life.h"
#include "collectors/wall/system_calls.h"

_Static_assert(ABI_REGISTER_COUNT == REGISTER_COUNT, "both are in DWARF's order");

#define END_TEXT(text) ((text)[sizeof(text) - 1] = '\0')

static bool copy(struct faults *faults)
{
	struct abi_crash *crash = &faults->crash;
	ssize_t size =
		pread(faults->source.fd, crash, sizeof(*crash), (off_t)faults->source.offset);
	END_TEXT(crash->failfast_message);
	for (unsigned i = 0; i < ABI_EXCEPTION_LIMIT; i++) {
		END_TEXT(crash->exceptions[i].type);
		END_TEXT(crash->exceptions[i].message);
	}
	return size == sizeof(*crash);
}

struct faults *faults_read(struct crash_source source, GError **error)
{
	g_autoptr(faults) faults = g_new0(struct faults, 1);
	faults->source = source;
	if (copy(faults) && faults->crash.phase == ABI_CRASH_TAKEN && faults->crash.faults[0].tid)
		return g_steal_pointer(&faults);
	collector_set_error(error,
			    "no crash waits for a report.\n"
			    "Only profd and its agent run this command; see `profd crashes`.");
	return NULL;
}

void faults_free(struct faults *faults)
{
	g_clear_pointer(&faults->tids, g_hash_table_unref);
	g_free(faults);
}

static void learn_tids(struct faults *faults, pid_t pid)
{
	if (!faults->tids && task_own_id(pid, pid) == pid)
		return;
	faults->tids = faults->tids ?: g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) tids = procfs_list_threads(pid);
	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		g_hash_table_insert(faults->tids, GINT_TO_POINTER(task_own_id(pid, tid)),
				    GINT_TO_POINTER(tid));
	}
}

static pid_t translate_tid(const struct faults *faults, uint32_t own_tid)
{
	if (!faults->tids)
		return (pid_t)own_tid;
	return GPOINTER_TO_INT(g_hash_table_lookup(faults->tids, GUINT_TO_POINTER(own_tid)));
}

pid_t faults_waiting_tid(struct faults *faults, pid_t pid)
{
	learn_tids(faults, pid);
	return translate_tid(faults, faults->crash.faults[0].tid);
}

/* NULL where the process has no such thread. */
static struct snapshot_thread *find_thread(const struct faults *faults, struct snapshot *snapshot,
					   uint32_t own_tid)
{
	pid_t tid = translate_tid(faults, own_tid);
	struct task_status status;
	return own_tid && tid > 0 && procfs_status(snapshot->pid, tid, &status)
		       ? snapshot_thread(snapshot, tid)
		       : NULL;
}

static void enter_fault(struct snapshot_thread *thread, const struct abi_fault *fault)
{
	struct sample *sample = &thread->sample;
	thread->has_crashed = true;
	thread->signal = signal_facts_of(fault->signal);
	sample->state = THREAD_RUNNING;
	sample->system_call = NULL;
	sample->registers = (struct registers){ 0 };
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		if (fault->known_registers >> number & 1)
			register_set(&sample->registers, number, fault->registers[number]);
	/* The kernel has put the number of the refused call back. */
	if (thread->signal.number == SIGSYS && thread->signal.code > 0)
		sample->system_call =
			system_call_name((int64_t)fault->registers[REGISTER_SYSTEM_CALL]);
}

/* A read would not tell: /proc/PID/mem reads guard pages too. */
static bool is_in_guard(const struct sample *sample)
{
	const struct thread *thread = sample->thread;
	uint64_t address = sample->registers.values[REGISTER_SP];
	g_autofree char *maps =
		procfs_read(NULL, "%d/task/%d/maps", thread->process->pid, thread->tid);
	for (char *rest = maps, *line; (line = strsep(&rest, "\n")) && *line;) {
		uint64_t start = strtoull(line, &line, 16);
		if (address >= start && address < strtoull(line + 1, &line, 16))
			return g_str_has_prefix(line, " -");
	}
	return maps != NULL;
}

void faults_enter(struct faults *faults, struct snapshot *snapshot)
{
	copy(faults);
	learn_tids(faults, snapshot->pid);
	for (unsigned i = 0; i < ABI_FAULT_LIMIT; i++) {
		const struct abi_fault *fault = &faults->crash.faults[i];
		struct snapshot_thread *thread = find_thread(faults, snapshot, fault->tid);
		if (!thread)
			continue;
		enter_fault(thread, fault);
		thread->has_overflowed = snapshot_is_overflow(thread, is_in_guard(&thread->sample));
	}
	if (faults->crash.fault_count > ABI_FAULT_LIMIT)
		snapshot_note(snapshot, "%u threads crashed, and only the first %u are marked.",
			      faults->crash.fault_count, ABI_FAULT_LIMIT);
}

void faults_enter_exceptions(const struct faults *faults, struct snapshot *snapshot)
{
	for (unsigned i = 0; i < ABI_EXCEPTION_LIMIT; i++) {
		struct snapshot_thread *thread =
			find_thread(faults, snapshot, faults->crash.exception_tids[i]);
		if (!thread || thread->exception_type)
			continue;
		thread->exception_type = g_strdup(faults->crash.exceptions[i].type);
		thread->exception_message = g_strdup(faults->crash.exceptions[i].message);
	}
}

void crash_source_hold(struct crash_source source)
{
	life_hold(source.fd, source.offset + offsetof(struct abi_crash, reporter_life));
}

void crash_source_release(struct crash_source source)
{
	const uint32_t phase = ABI_CRASH_RELEASED;
	/* Failing that, the agent sees the reporter's exit. */
	ssize_t ignored G_GNUC_UNUSED =
		pwrite(source.fd, &phase, sizeof(phase),
		       (off_t)(source.offset + offsetof(struct abi_crash, phase)));
}
