/* Pairs entries and returns by their thread. */
#include "collectors/perf/call_tracker.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "collectors/events/tracepoints.h"
#include "collectors/perf/call_files.h"
#include "collectors/wall/system_calls.h"
#include "collectors/wall/wait_call.h"

#define MOST_THREADS_IN_CALLS (1 << 18)

/* Both tracepoints' fields, which padding of four bytes follows. What comes before them varies. */
struct call_entry {
	int64_t number;
	uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
};
struct call_return {
	int64_t number, result;
};

struct held_call {
	struct hit hit;
	int64_t number;
	/* Or NULL. */
	struct call_file *file;
};

/* Of all calls, sampled or not. */
struct call_sums {
	uint64_t count, duration, bytes;
};

struct call_tracker {
	const struct kernel_events *events;
	/* The entries are those of the same calls, and of the calls that close a file. */
	struct kernel_event returns, entries;
	bool has_met_other_numbers;
	struct perf_rings *rings;
	struct capture *capture;
	/* Of struct held_call that has not returned, by source and tid. */
	GHashTable *under_way;
	/* Of struct held_call whose file is not yet settled. */
	GQueue returned;
	struct call_files *files;
	/* By tid: when it entered the call that it is in, sampled or not. */
	GHashTable *entry_times;
	struct call_sums sums[MOST_KERNEL_EVENTS];
};

static bool read_nothing(void *data, uint64_t address, uint64_t *word)
{
	return false;
}

/* -1 for a call that has none. */
static int descriptor_of(const struct call_entry *entry)
{
	struct wait_call call = wait_call_of(entry->number, entry->arguments, read_nothing, NULL);
	return call.subject == ON_DESCRIPTOR ? (int)call.value : -1;
}

/* The return from a signal has no number. */
static bool may_return(int64_t number)
{
	return number != __NR_exit && number != __NR_exit_group && number != __NR_rt_sigreturn;
}

static void add_call(struct kernel_event *event, int64_t number)
{
	if (number >= 0)
		event->calls[number / 64] |= 1ull << number % 64;
}

struct call_tracker *call_tracker_open(const struct kernel_events *events, size_t ring_size,
				       GError **error)
{
	struct kernel_event returns = { .kind = KERNEL_EVENT_SYSTEM_CALL,
					.name = "system calls",
					.type = PERF_TYPE_TRACEPOINT },
			    entries = returns;
	if (!(returns.config = tracepoint_find("raw_syscalls", "sys_exit", error)) ||
	    !(entries.config = tracepoint_find("raw_syscalls", "sys_enter", error)))
		return NULL;
	struct perf_rings *rings = perf_rings_open(ring_size, NULL, error);
	if (!rings)
		return NULL;

	bool wants_closes = false;
	for (int number = 0; number < SYSTEM_CALL_LIMIT; number++) {
		for (unsigned i = 0; i < events->count; i++) {
			if (!kernel_event_has_call(&events->each[i], number))
				continue;
			add_call(&returns, number);
			add_call(&entries, number);
			wants_closes |=
				descriptor_of(&(struct call_entry){ .number = number }) >= 0;
		}
	}
	static const int closers[] = { __NR_close, __NR_close_range, __NR_dup3, CALL_DUP2 };
	for (size_t i = 0; wants_closes && i < G_N_ELEMENTS(closers); i++)
		add_call(&entries, closers[i]);

	struct call_tracker *tracker = g_new(struct call_tracker, 1);
	*tracker = (struct call_tracker){ .returns = returns,
					  .entries = entries,
					  .events = events,
					  .rings = rings,
					  .under_way = g_hash_table_new(NULL, NULL),
					  .files = call_files_new(),
					  .entry_times = g_hash_table_new(NULL, NULL) };
	return tracker;
}

struct perf_rings *call_tracker_rings(const struct call_tracker *tracker)
{
	return tracker->rings;
}

int call_tracker_add(struct call_tracker *tracker, const struct perf_event_attr *how, int task,
		     int cpu, unsigned long flags, GArray *opened, GError **error)
{
	struct perf_event_attr attr = *how;
	attr.sample_period = 1;
	attr.sample_type |= PERF_SAMPLE_RAW;
	for (int i = 0; i < 2; i++) {
		/* Any one register brings the kind of the registers with it. */
		attr.sample_type |= i ? PERF_SAMPLE_REGS_USER : 0;
		attr.sample_regs_user = i;
		struct cpu_event event = { kernel_event_open(i ? &tracker->entries
							       : &tracker->returns,
							     0, &attr, task, cpu, flags, error),
					   cpu };
		if (event.descriptor < 0)
			return errno;
		g_array_append_val(opened, event);
		perf_rings_connect(tracker->rings, &event);
	}
	return 0;
}

static void call_free(void *data)
{
	struct held_call *call = data;
	g_clear_pointer(&call->file, call_file_unref);
	sample_release(&call->hit.sample);
	thread_unref(call->hit.sample.thread);
	g_free(call);
}

static void pass_on(struct call_tracker *tracker, struct held_call *call)
{
	struct hit hit = call->hit;
	hit.sample.wait_object = call->file ? call_file_object(call->file) : NULL;
	capture_take_hit(tracker->capture, &hit);
	call_free(call);
}

static void finish(struct call_tracker *tracker, struct held_call *call, uint64_t time)
{
	call->hit.sample.time = MAX(call->hit.sample.time, time);
	if (call->file && !call_file_is_settled(call->file, time))
		g_queue_push_tail(&tracker->returned, call);
	else
		pass_on(tracker, call);
}

/* For the calls whose return will not be seen. */
static void give_up(struct call_tracker *tracker, bool on_all, uint64_t time)
{
	struct held_call *call;
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, tracker->under_way);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&call)) {
		const struct thread *thread = call->hit.sample.thread;
		if (!on_all && !(thread->exit_time && !thread->process->exec_time))
			continue;
		g_hash_table_iter_remove(&iterator);
		finish(tracker, call, time);
	}
}

static void *key_of(uint32_t source, pid_t tid)
{
	return GSIZE_TO_POINTER((uint64_t)tid * MOST_KERNEL_EVENTS + source);
}

static struct held_call *take_under_way(struct call_tracker *tracker, uint32_t source, pid_t tid)
{
	void *call = NULL;
	g_hash_table_steal_extended(tracker->under_way, key_of(source, tid), NULL, &call);
	return call;
}

static void read_fields(const uint32_t *raw, void *fields, size_t size)
{
	memcpy(fields, (const uint8_t *)raw + *raw - size, size);
}

/* The registers follow an entry's fields, led by their kind. */
static bool has_other_numbers(const uint32_t *raw)
{
	return *(const uint64_t *)(raw + 1 + *raw / sizeof(*raw)) == PERF_SAMPLE_REGS_ABI_32;
}

void call_tracker_enter(struct call_tracker *tracker, const struct hit *hit, const uint32_t *raw)
{
	struct call_entry entry;
	read_fields(raw, &entry, sizeof(entry));
	if (has_other_numbers(raw))
		return;
	struct thread *thread = hit->sample.thread;
	struct held_call *earlier = take_under_way(tracker, hit->source, thread->tid);
	if (earlier)
		finish(tracker, earlier, hit->sample.time);

	int descriptor = descriptor_of(&entry);
	struct held_call *call = g_new(struct held_call, 1);
	*call = (struct held_call){ *hit, entry.number,
				    descriptor < 0
					    ? NULL
					    : call_files_find(tracker->files, thread, descriptor) };
	call->hit.sample = sample_hold(&hit->sample);
	call->hit.sample.system_call = system_call_name(entry.number);
	thread_ref(thread);
	if (!may_return(entry.number))
		pass_on(tracker, call);
	else
		g_hash_table_insert(tracker->under_way, key_of(hit->source, thread->tid), call);
}

static void take_return(struct call_tracker *tracker, pid_t tid, const uint32_t *raw, uint64_t time)
{
	struct call_return end;
	read_fields(raw, &end, sizeof(end));
	void *entered = NULL;
	g_hash_table_steal_extended(tracker->entry_times, GINT_TO_POINTER(tid), NULL, &entered);
	uint64_t start = GPOINTER_TO_SIZE(entered);
	uint64_t bytes = end.result > 0 && system_call_returns_bytes(end.number) ? end.result : 0;
	for (uint32_t source = 0; source < tracker->events->count; source++) {
		if (start && kernel_event_has_call(&tracker->events->each[source], end.number)) {
			tracker->sums[source].duration += time - MIN(time, start);
			tracker->sums[source].bytes += bytes;
		}
		struct held_call *call = take_under_way(tracker, source, tid);
		if (!call)
			continue;
		/* Another file may have got that descriptor since. */
		if (end.result == -EBADF)
			g_clear_pointer(&call->file, call_file_unref);
		/* After a loss on another CPU, this may be a later call's return. */
		if (call->number == end.number &&
		    !perf_rings_may_be_losing(tracker->rings, EVERY_CPU)) {
			call->hit.duration = time - MIN(time, MAX(start, call->hit.sample.time));
			call->hit.bytes = bytes;
		}
		finish(tracker, call, time);
	}
}

static void take_entry(struct call_tracker *tracker, pid_t pid, pid_t tid, const uint32_t *raw,
		       uint64_t time)
{
	struct call_entry entry;
	read_fields(raw, &entry, sizeof(entry));
	if (has_other_numbers(raw)) {
		if (!tracker->has_met_other_numbers)
			capture_note(tracker->capture,
				     "the system calls of 32-bit programs are left out: they have "
				     "other numbers.\nProfile a 64-bit build.");
		tracker->has_met_other_numbers = true;
		g_hash_table_remove(tracker->entry_times, GINT_TO_POINTER(tid));
		return;
	}
	for (uint32_t source = 0; source < tracker->events->count; source++)
		tracker->sums[source].count +=
			kernel_event_has_call(&tracker->events->each[source], entry.number);
	if (kernel_event_has_call(&tracker->returns, entry.number) && may_return(entry.number))
		g_hash_table_insert(tracker->entry_times, GINT_TO_POINTER(tid),
				    GSIZE_TO_POINTER(time));
	if (entry.number == __NR_close_range)
		call_files_close(tracker->files, pid, -1, time);
	else if (entry.number == __NR_close)
		call_files_close(tracker->files, pid, (int)entry.arguments[0], time);
	else if (entry.number == __NR_dup3 || entry.number == CALL_DUP2)
		call_files_close(tracker->files, pid, (int)entry.arguments[1], time);
}

static void take_record(void *data, const struct perf_sample_start *record, uint64_t time, int cpu)
{
	const uint32_t *raw = (const uint32_t *)(record + 1);
	if ((pid_t)record->pid <= 0)
		return;
	if (*raw < sizeof(struct call_entry))
		take_return(data, (pid_t)record->tid, raw, time);
	else
		take_entry(data, (pid_t)record->pid, (pid_t)record->tid, raw, time);
}

void call_tracker_complete(const struct call_tracker *tracker, struct hit_total *total)
{
	const struct call_sums *sums = &tracker->sums[total->source];
	total->duration = sums->duration;
	total->bytes = sums->bytes;
	/* The kernel's filter goes by the number alone. */
	if (tracker->has_met_other_numbers)
		total->count = sums->count;
}

static void lose_records(void *data, uint64_t count)
{
	struct call_tracker *tracker = data;
	call_files_close(tracker->files, 0, -1, 0);
	g_hash_table_remove_all(tracker->entry_times);
	give_up(tracker, true, tracker->capture->timeline->watermark);
	capture_note(
		tracker->capture,
		"profd could not keep up with the returns of system calls, so some calls lack "
		"their time and bytes.\nName fewer calls, or run with sudo and --collector bpf.");
}

void call_tracker_start(struct call_tracker *tracker, struct capture *capture)
{
	tracker->capture = capture;
	perf_rings_start(tracker->rings, capture,
			 &(struct perf_sample_reader){ take_record, lose_records, tracker,
						       .has_only_samples = true,
						       .unit = LOST_HITS });
}

void call_tracker_settle(struct call_tracker *tracker, uint64_t drained_time)
{
	give_up(tracker, drained_time == UINT64_MAX, tracker->capture->timeline->watermark);
	for (guint left = tracker->returned.length; left > 0; left--) {
		struct held_call *call = g_queue_pop_head(&tracker->returned);
		if (call_file_is_settled(call->file, drained_time))
			pass_on(tracker, call);
		else
			g_queue_push_tail(&tracker->returned, call);
	}
	/* Those of threads that were killed in a call are never taken. */
	if (g_hash_table_size(tracker->entry_times) > MOST_THREADS_IN_CALLS)
		g_hash_table_remove_all(tracker->entry_times);
	call_files_sweep(tracker->files, drained_time);
}

void call_tracker_free(struct call_tracker *tracker)
{
	g_list_free_full(g_hash_table_get_values(tracker->under_way), call_free);
	g_hash_table_unref(tracker->under_way);
	g_hash_table_unref(tracker->entry_times);
	g_queue_clear_full(&tracker->returned, call_free);
	call_files_free(tracker->files);
	perf_rings_free(tracker->rings);
	g_free(tracker);
}
