/* Finds each lock's owner among the threads. A live process is not stopped for it. */
#include "daemon/snapshot/lock_owners.h"

#include "base/descriptor.h"
#include "daemon/snapshot/snapshot.h"
#include "stacks/target/core/core_process.h"
#include "stacks/target/variable.h"

/* A timed wait that a stop has broken off goes on under the second name, with its arguments. */
static bool may_wait_for_lock(const struct snapshot_thread *thread)
{
	const char *call = thread->sample.system_call;
	return call && !thread->has_crashed && !thread->sample.thread->exit_time &&
	       thread->sample.state >= THREAD_SLEEPING &&
	       (g_str_equal(call, "futex") || g_str_equal(call, "restart_syscall"));
}

/* From the ids that locks hold to the snapshot's. They differ across a pid namespace. */
static GHashTable *map_live_threads(pid_t pid)
{
	GHashTable *tids = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) all = procfs_list_threads(pid);
	for (guint i = 0; i < all->len; i++) {
		pid_t tid = g_array_index(all, pid_t, i);
		if (tid != pid || procfs_is_live(pid, tid))
			g_hash_table_insert(tids, GINT_TO_POINTER(task_own_id(pid, tid)),
					    GINT_TO_POINTER(tid));
	}
	return tids;
}

/* gdb writes the ids that it sees from outside. */
static GHashTable *map_saved_threads(const struct snapshot *snapshot)
{
	GHashTable *tids = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < snapshot->threads->len; i++) {
		const struct sample *sample =
			&((const struct snapshot_thread *)snapshot->threads->pdata[i])->sample;
		pid_t tid = sample->thread->tid;
		pid_t own = glibc_thread_id(snapshot->process->memory,
					    sample->registers.thread_pointer);
		g_hash_table_insert(tids, GINT_TO_POINTER(own ?: tid), GINT_TO_POINTER(tid));
	}
	return tids;
}

static gboolean is_value(void *key, void *value, void *wanted)
{
	return value == wanted;
}

/* The thread that forks keeps its locks in the child, and they keep its old id. Nothing there says
 * which id that was. */
static bool has_thread_from_fork(const struct snapshot *snapshot, GHashTable *tids)
{
	if (!g_hash_table_find(tids, is_value, GINT_TO_POINTER(snapshot->pid)))
		return false;
	if (snapshot->core)
		return snapshot->core->core->is_forked;
	struct task_status status;
	return procfs_status(snapshot->pid, snapshot->pid, &status) && status.is_forked;
}

static bool has_stood_still(const struct snapshot_thread *thread)
{
	auto_close int file = thread_schedule_open(thread->sample.thread);
	struct thread_schedule now;
	struct task_status status;
	const struct thread *known = thread->sample.thread;
	/* One that has been woken, and has had no CPU since, still has its old counts. */
	return procfs_status(known->process->pid, known->tid, &status) && status.state != 'R' &&
	       thread_schedule_read(file, &now) && !memcmp(&now, &thread->schedule, sizeof(now));
}

static void find_owner(const struct snapshot *snapshot, struct snapshot_thread *thread,
		       GHashTable *tids, bool is_forked)
{
	struct lock_wait *wait = &thread->lock_wait;
	pid_t tid = GPOINTER_TO_INT(g_hash_table_lookup(tids, GINT_TO_POINTER(wait->lock.owner)));
	wait->owner = tid ?: wait->lock.owner;
	wait->owner_state = tid			   ? OWNER_IS_THREAD
			    : wait->lock.is_shared ? OWNER_IS_ELSEWHERE
			    : is_forked		   ? OWNER_IS_GONE_OR_FIRST
						   : OWNER_IS_GONE;
	wait->is_certain = snapshot->core || has_stood_still(thread);
	/* Meanwhile it may have got the lock, or the owner may have let go and exited. */
	bool is_grave = tid == thread->sample.thread->tid || (!tid && !wait->lock.is_shared);
	if ((is_grave && !wait->is_certain) || (wait->lock.kind == LOCK_JOIN && !tid))
		wait->lock.kind = LOCK_NONE;
}

static void read_lock(struct snapshot *snapshot, struct snapshot_thread *thread)
{
	struct lock_wait *wait = &thread->lock_wait;
	wait->lock = glibc_lock_read(snapshot->process->memory, &thread->sample.registers);
	if (wait->lock.kind != LOCK_MUTEX && wait->lock.kind != LOCK_RWLOCK)
		return;
	struct frame variable =
		variable_locate(snapshot->process, (struct process_address){ wait->lock.address });
	if (variable.image)
		wait->variable = named_frames_add(snapshot->frames, &variable, NULL);
}

void lock_owners_read(struct snapshot *snapshot)
{
	g_autoptr(GPtrArray) waiters = g_ptr_array_new();
	for (guint i = 0; i < snapshot->threads->len; i++) {
		struct snapshot_thread *thread = snapshot->threads->pdata[i];
		if (may_wait_for_lock(thread))
			read_lock(snapshot, thread);
		if (thread->lock_wait.lock.kind)
			g_ptr_array_add(waiters, thread);
	}
	if (!waiters->len)
		return;
	g_autoptr(GHashTable) tids =
		snapshot->core ? map_saved_threads(snapshot) : map_live_threads(snapshot->pid);
	bool is_forked = has_thread_from_fork(snapshot, tids);
	for (guint i = 0; i < waiters->len; i++)
		find_owner(snapshot, waiters->pdata[i], tids, is_forked);
}

void lock_owners_confirm(struct snapshot *snapshot)
{
	for (guint i = 0; i < snapshot->threads->len; i++) {
		struct snapshot_thread *thread = snapshot->threads->pdata[i];
		struct glibc_lock *lock = &thread->lock_wait.lock;
		if (lock->kind &&
		    !glibc_lock_fits_stack(lock, thread->frames,
					   thread->sample.registers.values[REGISTER_SP],
					   thread->library_bytes))
			lock->kind = LOCK_NONE;
	}
}
