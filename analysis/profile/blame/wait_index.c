/* Arrays that are sorted by a group and a time, and searched by halves. */
#include "analysis/profile/blame/wait_index.h"

#include "analysis/profile/blame_markers.h"
#include "analysis/profile/order.h"

/* Waits between ticks vary by a factor of three. */
#define LONGEST_TICK_RATIO 4

/* What the index has worked out about one of the log's waits. */
struct wait_end {
	/* NULL where no wake is known. */
	const struct logged_wake *wake;
	uint64_t seen_time;
	uint32_t first_tick, last_tick;
	/* Its group in futex_wakes, or 0. */
	uint32_t futex;
	bool outlasts_recording;
};

struct futex_wake {
	struct log_key key;
	const struct logged_wake *wake;
};

/* Its group is a process. */
struct gil_hold {
	struct log_key key;
	uint32_t thread;
};

struct wait_index {
	struct wait_log *log;
	const uint64_t *ticks;
	uint32_t tick_count;
	/* By the segment's thread. */
	uint32_t *threads, *processes;
	/* In the order of the log's waits. */
	struct wait_end *ends;
	GArray *futex_wakes, *gil_holds;
};

static int compare_keys(const void *first, const void *second)
{
	const struct log_key *a = first, *b = second;
	return COMPARE(a->group, b->group) ?: COMPARE(a->time, b->time);
}

static int compare_times(const void *first, const void *second)
{
	return COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

static void *entry_at(GArray *array, guint position)
{
	return array->data + (size_t)position * g_array_get_element_size(array);
}

static guint count_before(GArray *array, const void *key, GCompareFunc compare)
{
	guint low = 0, high = array->len;
	while (low < high) {
		guint middle = low + (high - low) / 2;
		if (compare(entry_at(array, middle), key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static guint count_before_key(GArray *array, uint32_t group, uint64_t time)
{
	return count_before(array, &(struct log_key){ time, group }, compare_keys);
}

static const void *entry_of_group(GArray *array, guint position, uint32_t group)
{
	const struct log_key *key = position < array->len ? entry_at(array, position) : NULL;
	return key && key->group == group ? key : NULL;
}

static const void *first_from(GArray *array, uint32_t group, uint64_t time)
{
	return entry_of_group(array, count_before_key(array, group, time), group);
}

static const void *last_before(GArray *array, uint32_t group, uint64_t time)
{
	return entry_of_group(array, count_before_key(array, group, time) - 1, group);
}

/* What belongs to @tick happened before this. */
static uint64_t end_of_tick(const struct wait_index *index, uint32_t tick)
{
	return tick + 1 < index->tick_count ? index->ticks[tick + 1] : UINT64_MAX;
}

uint32_t wait_index_tick(const struct wait_index *index, uint64_t time)
{
	uint32_t begun = time == UINT64_MAX ? index->tick_count
					    : count_before(index->log->ticks,
							   &(uint64_t){ time + 1 }, compare_times);
	if (begun < 2 || begun == index->tick_count)
		return begun ? begun - 1 : NO_TICK;
	/* A slow output loses ticks. */
	uint64_t last = index->ticks[begun - 1], step = last - index->ticks[begun - 2];
	return (time - last) / LONGEST_TICK_RATIO <= step ? begun - 1 : NO_TICK;
}

uint32_t wait_index_thread(const struct wait_index *index, uint32_t thread)
{
	return index->threads[thread];
}

uint32_t wait_index_process(const struct wait_index *index, uint32_t thread)
{
	return index->processes[thread];
}

static void number_threads(struct wait_index *index)
{
	const struct segment *segment = index->log->segment;
	g_auto(key_table) processes, threads;
	key_table_init(&processes);
	key_table_init(&threads);
	for (uint32_t id = 0; id < segment->threads->len; id++) {
		const struct segment_thread *thread = SEGMENT_ENTRY(segment, thread, id);
		const struct segment_process *process = segment_process_of(segment, thread);
		index->processes[id] = key_table_intern(
			&processes, (struct key){ process->start_time, process->pid }, NULL);
		index->threads[id] = key_table_intern(
			&threads, (struct key){ index->processes[id], thread->tid }, NULL);
	}
}

static void sort_by_thread(const struct wait_index *index, GArray *array)
{
	for (guint i = 0; i < array->len; i++) {
		struct log_key *key = entry_at(array, i);
		key->group = index->threads[key->group];
	}
	g_array_sort(array, compare_keys);
}

static const struct thread_sample *wait_at(const struct wait_index *index, guint position)
{
	return &g_array_index(index->log->waits, struct thread_sample, position);
}

static struct wait_end *end_of(const struct wait_index *index, const struct thread_sample *wait)
{
	return &index->ends[wait - wait_at(index, 0)];
}

static struct wait_end find_end(const struct wait_index *index, const struct thread_sample *wait)
{
	uint32_t last = wait_index_tick(index, wait->key.time);
	if (last == NO_TICK)
		return (struct wait_end){ .first_tick = NO_TICK, .last_tick = NO_TICK };
	struct wait_end end = { .first_tick = last + 1 - CLAMP(wait->count, 1, last + 1),
				.last_tick = last };
	const struct logged_wake *wake =
		last_before(index->log->wakes, wait->key.group, end_of_tick(index, last));
	/* A poll can still find the thread asleep while its waker is in the hook. But a wake in the
	 * first tick may have ended the wait before this one. */
	uint32_t earliest = last - end.first_tick >= 2 ? last - 1 : last;
	end.wake = wake && wake->time >= index->ticks[earliest] ? wake : NULL;
	end.seen_time = end.wake ? wake->key.time : index->ticks[end.first_tick];
	return end;
}

/* From the last to the first, since a wait's end may be told by its next sample. */
static void find_ends(struct wait_index *index)
{
	for (guint i = index->log->waits->len; i-- > 0;) {
		const struct thread_sample *wait = wait_at(index, i);
		struct wait_end *end = &index->ends[i];
		*end = find_end(index, wait);
		const struct thread_sample *next =
			entry_of_group(index->log->waits, i + 1, wait->key.group);
		if (!next) {
			end->outlasts_recording =
				!end->wake && end->last_tick == index->tick_count - 1;
			continue;
		}
		/* As after PostgreSQL's check for deadlocks. */
		bool goes_on = end->wake && end->wake->waker.kind == WAKER(ALARM) &&
			       next->stack == wait->stack &&
			       (end[1].wake || end[1].outlasts_recording);
		if (goes_on)
			end->wake = end[1].wake;
		end->outlasts_recording = !end->wake && end[1].outlasts_recording &&
					  (goes_on || end[1].first_tick <= end->last_tick + 1);
	}
}

/* One that is not known may have been the lock's holder. */
static bool may_be_from_process(const struct logged_wake *wake)
{
	return wake && (wake->waker.kind == WAKER(THREAD) || wake->waker.kind == WAKER(OUTSIDER) ||
			wake->waker.kind == WAKER(UNKNOWN));
}

static void gather_futex_wakes(struct wait_index *index)
{
	g_auto(key_table) futexes;
	key_table_init(&futexes);
	for (guint i = 0; i < index->log->waits->len; i++) {
		const struct thread_sample *wait = wait_at(index, i);
		struct wait_end *end = &index->ends[i];
		struct key futex = {
			segment_wait_object(index->log->segment, wait->wait_object)->address,
			index->processes[wait->thread]
		};
		end->futex = futex.wide ? key_table_intern(&futexes, futex, NULL) : 0;
		if (end->futex && may_be_from_process(end->wake))
			g_array_append_val(index->futex_wakes,
					   ((struct futex_wake){ { end->wake->time, end->futex },
								 end->wake }));
	}
	g_array_sort(index->futex_wakes, compare_keys);
}

static void add_gil_hold(struct wait_index *index, const struct thread_sample *sample,
			 uint32_t first_tick)
{
	if (sample->holds_gil && first_tick != NO_TICK)
		g_array_append_val(index->gil_holds,
				   ((struct gil_hold){ { index->ticks[first_tick],
							 index->processes[sample->thread] },
						       sample->thread }));
}

static void gather_gil_holds(struct wait_index *index)
{
	for (guint i = 0; i < index->log->waits->len; i++)
		add_gil_hold(index, wait_at(index, i), index->ends[i].first_tick);
	for (guint i = 0; i < index->log->awake->len; i++) {
		const struct thread_sample *awake = entry_at(index->log->awake, i);
		add_gil_hold(index, awake, wait_index_tick(index, awake->key.time));
	}
	g_array_sort(index->gil_holds, compare_keys);
}

struct wait_index *wait_index_new(struct wait_log *log)
{
	g_array_sort(log->ticks, compare_times);
	struct wait_index *index = g_new(struct wait_index, 1);
	*index = (struct wait_index){
		.log = log,
		.ticks = (const void *)log->ticks->data,
		.tick_count = log->ticks->len,
		.threads = g_new(uint32_t, log->segment->threads->len),
		.processes = g_new(uint32_t, log->segment->threads->len),
		.ends = g_new(struct wait_end, log->waits->len),
		.futex_wakes = g_array_new(FALSE, FALSE, sizeof(struct futex_wake)),
		.gil_holds = g_array_new(FALSE, FALSE, sizeof(struct gil_hold)),
	};
	number_threads(index);
	sort_by_thread(index, log->waits);
	sort_by_thread(index, log->awake);
	sort_by_thread(index, log->wakes);
	find_ends(index);
	gather_futex_wakes(index);
	gather_gil_holds(index);
	return index;
}

void wait_index_free(struct wait_index *index)
{
	g_free(index->threads);
	g_free(index->processes);
	g_free(index->ends);
	g_array_unref(index->futex_wakes);
	g_array_unref(index->gil_holds);
	g_free(index);
}

const struct thread_sample *wait_index_wait(const struct wait_index *index, uint32_t thread,
					    uint32_t tick)
{
	const struct thread_sample *wait =
		first_from(index->log->waits, index->threads[thread], index->ticks[tick]);
	return wait && end_of(index, wait)->first_tick <= tick ? wait : NULL;
}

static const struct thread_sample *find_awake(const struct wait_index *index, uint32_t thread,
					      uint32_t tick)
{
	uint32_t group = index->threads[thread];
	uint64_t end = end_of_tick(index, tick);
	const struct thread_sample *awake = last_before(index->log->awake, group, end);
	if (!awake || awake->key.time >= index->ticks[tick])
		return awake;
	const struct logged_wake *wake = last_before(index->log->wakes, group, end);
	bool has_waited_since = wake && wake->key.time > awake->key.time;
	return has_waited_since ? NULL : awake;
}

static bool holds_gil(const struct wait_index *index, uint32_t thread, uint32_t tick)
{
	const struct thread_sample *sample =
		wait_index_wait(index, thread, tick) ?: find_awake(index, thread, tick);
	return sample && sample->holds_gil;
}

/* 0 for none; also for two, as where interpreters have a lock each. */
static uint32_t find_gil_holder(const struct wait_index *index, uint32_t process, uint32_t tick)
{
	guint count = count_before_key(index->gil_holds, process, end_of_tick(index, tick));
	const struct gil_hold *last = entry_of_group(index->gil_holds, count - 1, process);
	if (!last || !holds_gil(index, last->thread, tick))
		return 0;
	const struct gil_hold *other = entry_of_group(index->gil_holds, count - 2, process);
	bool has_rival = other && index->threads[other->thread] != index->threads[last->thread] &&
			 holds_gil(index, other->thread, tick);
	return has_rival ? 0 : last->thread;
}

/* On a futex, later wakers than the first have only passed the lock on. */
static const struct logged_wake *find_wake(const struct wait_index *index,
					   const struct wait_end *end, uint32_t tick)
{
	const struct futex_wake *first =
		first_from(index->futex_wakes, end->futex, MAX(index->ticks[tick], end->seen_time));
	uint64_t own_time = end->wake		      ? end->wake->time
			    : end->outlasts_recording ? UINT64_MAX
						      : end_of_tick(index, end->last_tick);
	return first && first->key.time < own_time ? first->wake : end->wake;
}

bool wait_index_has_chain(const struct wait_index *index, const struct thread_sample *wait)
{
	const struct wait_end *end = end_of(index, wait);
	return wait->state == STATE_GIL ||
	       may_be_from_process(find_wake(index, end, end->first_tick));
}

/* A thread that was read only after @wake_time has moved on from what it was waited for. */
static struct link link_to(const struct wait_index *index, struct stream_waker waker, uint32_t tick,
			   uint64_t wake_time)
{
	struct link link = { .waker = waker };
	if (waker.kind != WAKER(THREAD))
		return link;
	const struct thread_sample *wait = wait_index_wait(index, waker.thread, tick);
	const struct thread_sample *sample = wait ?: find_awake(index, waker.thread, tick);
	if (sample && (wait ? end_of(index, wait)->seen_time : sample->key.time) <= wake_time) {
		link.stack = sample->stack;
		link.wait = wait;
		link.lacks_cpu =
			!wait && (sample->state == PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNABLE ||
				  sample->key.time < index->ticks[tick]);
	}
	return link;
}

struct link wait_index_follow(const struct wait_index *index, const struct thread_sample *wait,
			      uint32_t tick)
{
	const struct wait_end *end = end_of(index, wait);
	const struct logged_wake *wake = find_wake(index, end, tick);
	if (wait->state == STATE_GIL) {
		uint32_t holder = find_gil_holder(index, index->processes[wait->thread], tick);
		if (holder)
			return link_to(
				index,
				(struct stream_waker){ .kind = WAKER(THREAD), .thread = holder },
				tick, UINT64_MAX);
		/* A waiter's timer only has it ask again. */
		if (!may_be_from_process(wake))
			return (struct link){ 0 };
	}
	if (wake)
		return link_to(index, wake->waker, tick, wake->time);
	return (struct link){ .waker.kind =
				      end->outlasts_recording ? WAKER_NONE_YET : WAKER(UNKNOWN) };
}
