/* Keeps each thread's stack of open calls. An exit that has no entry, as after an attach, is passed
 * over; one that is not the innermost ends those above it, whose exits were lost. */
#include "analysis/profile/runtime/calls.h"

/* Deeper than any real stack, so only lost exits lead here. */
#define MOST_OPEN (1 << 20)

/* A handle that one thread has met. */
struct callee {
	/* How many of its calls are open. */
	uint32_t depth;
	/* What reading_find() gave for it, and when. */
	uint32_t method;
	uint64_t handle_epoch;
};

struct open_call {
	uint64_t handle;
	/* On the thread's own clock. */
	uint64_t start;
	uint32_t method, callee;
	bool is_outermost;
};

struct calls {
	struct open_call *open;
	uint32_t count, capacity;
	/* Of struct callee, by the numbers of @handles. */
	struct key_table handles;
	GArray *callees;
	/* Runs only between events that pass the filter. */
	uint64_t clock;
	uint64_t last_time;
	bool was_admitted;
};

static __attribute__((noinline)) struct calls *calls_new(void)
{
	struct calls *calls = g_new0(struct calls, 1);
	key_table_init(&calls->handles);
	calls->callees = g_array_new(FALSE, TRUE, sizeof(struct callee));
	return calls;
}

void calls_free(struct calls *calls)
{
	g_free(calls->open);
	key_table_clear(&calls->handles);
	g_array_unref(calls->callees);
	g_free(calls);
}

static struct callee *callee_at(const struct calls *calls, uint32_t id)
{
	return &g_array_index(calls->callees, struct callee, id - 1);
}

static uint32_t find_callee(struct calls *calls, uint64_t handle)
{
	uint32_t id = key_table_intern(&calls->handles, (struct key){ .wide = handle }, NULL);
	if (id > calls->callees->len)
		g_array_set_size(calls->callees, id);
	return id;
}

static inline struct calls *advance(struct runtime_reading *reading, const struct seen_event *seen)
{
	struct calls *calls = reading->thread->calls;
	if (G_UNLIKELY(!calls))
		calls = reading->thread->calls = calls_new();
	uint64_t time = MAX(seen->event->time, calls->last_time);
	if (calls->count && calls->was_admitted && seen->is_admitted) {
		calls->clock += time - calls->last_time;
		reading_add(reading, calls->open[calls->count - 1].method, SUM_SELF_TIME,
			    time - calls->last_time);
	}
	calls->last_time = time;
	calls->was_admitted = seen->is_admitted && !seen->event->is_earlier;
	return calls;
}

static void charge(struct runtime_reading *reading, struct calls *calls, struct open_call *call)
{
	if (call->is_outermost)
		reading_add(reading, call->method, SUM_TOTAL_TIME, calls->clock - call->start);
	call->start = calls->clock;
}

static inline const struct open_call *pop(struct runtime_reading *reading, struct calls *calls)
{
	struct open_call *call = &calls->open[--calls->count];
	charge(reading, calls, call);
	callee_at(calls, call->callee)->depth--;
	return call;
}

static __attribute__((noinline)) void make_room(struct runtime_reading *reading,
						struct calls *calls)
{
	if (calls->count == MOST_OPEN) {
		while (calls->count)
			pop(reading, calls);
		return;
	}
	calls->capacity = MAX(2 * calls->capacity, 16);
	calls->open = g_renew(struct open_call, calls->open, calls->capacity);
	memset(calls->open + calls->count, 0,
	       (calls->capacity - calls->count) * sizeof(*calls->open));
}

void calls_take_enter(struct runtime_reading *reading, const struct seen_event *seen)
{
	struct calls *calls = advance(reading, seen);
	if (G_UNLIKELY(calls->count == calls->capacity))
		make_room(reading, calls);
	uint64_t handle = seen->event->fields[0];
	/* A loop calls the same method again, whose last call still lies above the open ones. */
	const struct open_call *last = &calls->open[calls->count];
	uint32_t id =
		last->callee && last->handle == handle ? last->callee : find_callee(calls, handle);
	struct callee *callee = callee_at(calls, id);
	if (callee->handle_epoch != reading->handle_epoch) {
		callee->method = reading_find(reading, SPACE_METHOD, handle);
		callee->handle_epoch = reading->handle_epoch;
	}
	calls->open[calls->count++] = (struct open_call){ handle, calls->clock, callee->method, id,
							  callee->depth++ == 0 };
	reading_add(reading, callee->method, SUM_CALLS, calls->was_admitted);
}

void calls_take_leave(struct runtime_reading *reading, const struct seen_event *seen)
{
	struct calls *calls = advance(reading, seen);
	uint64_t handle = seen->event->fields[0];
	if (!calls->count || (calls->open[calls->count - 1].handle != handle &&
			      !callee_at(calls, find_callee(calls, handle))->depth))
		return;
	while (pop(reading, calls)->handle != handle)
		;
}

static void leave_early(struct runtime_reading *reading, const struct seen_event *seen,
			enum managed_sum way)
{
	calls_take_leave(reading, seen);
	reading_add(reading, reading_find(reading, SPACE_METHOD, seen->event->fields[0]), way,
		    seen->is_admitted);
}

void calls_take_tail_call(struct runtime_reading *reading, const struct seen_event *seen)
{
	leave_early(reading, seen, SUM_TAIL_CALLS);
}

void calls_take_exception_leave(struct runtime_reading *reading, const struct seen_event *seen)
{
	leave_early(reading, seen, SUM_EXCEPTION_LEAVES);
}

void calls_settle(struct runtime_reading *reading, struct calls *calls)
{
	for (uint32_t i = 0; calls && i < calls->count; i++)
		charge(reading, calls, &calls->open[i]);
}
