/* An account for each thread: the time that is due to each state, and the stacks to pay it to. */
#include "collectors/time_accounting.h"

#include <math.h>

#include "collectors/wait_object.h"

/* Time that no poll has found a stack for is given to the other states, and paid back later. But
 * the clocks also leave out what a hypervisor took, so old debts are forgiven past this size. */
#define MOST_ROUNDS_OWED 8
/* A state that the polls found far more often than the clocks allow was caused by polling. */
#define LEAST_CREDIBLE_SHARE (1.0 / 16)

enum activity { RUNNING, RUNNABLE, BLOCKED, ACTIVITIES };

struct moment {
	uint64_t time, round;
};

struct account {
	struct thread *thread;
	/* Of struct sample, each holding its stack and labels, weighted as the poll alone suggests.
	 */
	GArray *polls;
	/* The last poll, while the thread is taken to wait there still. */
	struct sample standing;
	/* The newest stack from a timer, for time that is left over at the end. */
	struct sample last_running;
	/* False while only a timer has seen the thread. */
	bool was_polled;
	struct moment counted_until;
	struct thread_clocks clocks;
	double due[ACTIVITIES];
};

struct time_accounting {
	struct sink *sink;
	enum time_accounting_kind kind;
	/* Of struct account, by thread and in order of first sight. */
	GHashTable *by_thread;
	GPtrArray *accounts;
	struct moment now, before;
	/* The start, and the round after it. */
	struct moment start, first_polls;
	/* The last round that was settled and those since, of struct moment. */
	GArray *rounds;
	uint64_t round_length;
	/* What was still due to threads when their accounts were closed. */
	double unpaid_time;
	bool is_closed;
};

static struct sample sample_hold(const struct sample *sample)
{
	g_rc_box_acquire(sample->stack);
	if (sample->labels)
		g_rc_box_acquire(sample->labels);
	if (sample->wait_object)
		g_rc_box_acquire(sample->wait_object);
	return *sample;
}

static void sample_release(void *data)
{
	struct sample *sample = data;
	g_clear_pointer(&sample->stack, stack_unref);
	g_clear_pointer(&sample->labels, g_rc_box_release);
	g_clear_pointer(&sample->wait_object, wait_object_unref);
}

static void account_free(struct account *account)
{
	sample_release(&account->standing);
	sample_release(&account->last_running);
	g_array_unref(account->polls);
	thread_unref(account->thread);
	g_free(account);
}

struct time_accounting *time_accounting_new(struct sink *sink, enum time_accounting_kind kind)
{
	struct time_accounting *accounting = g_new0(struct time_accounting, 1);
	accounting->sink = sink;
	accounting->kind = kind;
	accounting->by_thread =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)account_free);
	accounting->accounts = g_ptr_array_new();
	accounting->rounds = g_array_new(FALSE, FALSE, sizeof(struct moment));
	return accounting;
}

void time_accounting_free(struct time_accounting *accounting)
{
	g_hash_table_unref(accounting->by_thread);
	g_ptr_array_unref(accounting->accounts);
	g_array_unref(accounting->rounds);
	g_free(accounting);
}

static struct account *account_of(struct time_accounting *accounting, struct thread *thread)
{
	struct account *account = g_hash_table_lookup(accounting->by_thread, thread);
	if (account)
		return account;
	/* By the time of the settling it may be gone. */
	thread_describe(thread);
	account = g_new0(struct account, 1);
	account->thread = thread_ref(thread);
	account->polls = g_array_new(FALSE, FALSE, sizeof(struct sample));
	g_array_set_clear_func(account->polls, sample_release);
	g_hash_table_insert(accounting->by_thread, thread, account);
	g_ptr_array_add(accounting->accounts, account);
	return account;
}

void time_accounting_begin_round(struct time_accounting *accounting, uint64_t time)
{
	accounting->before = accounting->now;
	accounting->round_length = time - accounting->before.time;
	accounting->now = (struct moment){ time, accounting->now.round + 1 };
	if (accounting->now.round == 1)
		accounting->start = accounting->now;
	if (accounting->now.round <= 2)
		accounting->first_polls = accounting->now;
	g_array_append_val(accounting->rounds, accounting->now);
}

uint64_t time_accounting_round_time(const struct time_accounting *accounting)
{
	return accounting->now.time;
}

static enum activity activity_of(enum thread_state state)
{
	return state == THREAD_RUNNING ? RUNNING : state == THREAD_RUNNABLE ? RUNNABLE : BLOCKED;
}

/* Time is blocked time until the clocks claim it. */
static void count_until(struct account *account, struct moment moment)
{
	if (moment.time <= account->counted_until.time)
		return;
	uint64_t elapsed = moment.time - account->counted_until.time;
	account->due[BLOCKED] += (double)elapsed;
	account->standing.time = moment.time;
	account->standing.weight += elapsed;
	account->standing.count += moment.round - account->counted_until.round;
	account->counted_until = moment;
}

static void claim(struct account *account, enum activity activity, uint64_t time)
{
	account->due[activity] += (double)time;
	account->due[BLOCKED] -= (double)time;
}

static void close_standing(struct account *account)
{
	struct sample *standing = &account->standing;
	if (standing->stack && standing->weight) {
		struct sample poll = sample_hold(standing);
		poll.count = MAX(poll.count, 1);
		if (poll.wait_start >= poll.time)
			poll.wait_start = 0;
		g_array_append_val(account->polls, poll);
	}
	standing->weight = standing->count = 0;
}

/* For time of which the clocks say nothing. Where "running" may mean runnable, the past decides. */
static void claim_as_running(const struct time_accounting *accounting, struct account *account,
			     uint64_t time)
{
	struct thread_clocks clocks = account->clocks;
	if (accounting->kind != ACCOUNT_WALL_TIME && clocks.run) {
		double waiting_share = (double)clocks.wait / (double)(clocks.run + clocks.wait);
		uint64_t waiting = (uint64_t)((double)time * waiting_share);
		claim(account, RUNNABLE, waiting);
		time -= waiting;
	}
	claim(account, RUNNING, time);
}

static struct moment last_round_before(const struct time_accounting *accounting, uint64_t time)
{
	guint index = accounting->rounds->len - 1;
	while (index > 0 && g_array_index(accounting->rounds, struct moment, index).time >= time)
		index--;
	return g_array_index(accounting->rounds, struct moment, index);
}

/* A settling forgets its rounds, though a thread that they knew of may not have had a poll yet. */
static struct moment moment_before_known(const struct time_accounting *accounting,
					 const struct thread *thread)
{
	uint64_t known = MIN(thread->known_since, accounting->now.time);
	if (known <= accounting->first_polls.time)
		return accounting->start;
	struct moment moment = last_round_before(accounting, known);
	moment.time = MIN(moment.time, known);
	return moment;
}

/* A short thread is rarely seen, so a thread's first poll stands for a whole round; and for more,
 * where earlier rounds knew of it but had no room for its stack. */
static void open_account(const struct time_accounting *accounting, struct account *account,
			 enum thread_state state, struct thread_clocks clocks)
{
	account->counted_until = moment_before_known(accounting, account->thread);
	uint64_t elapsed = accounting->now.time - account->counted_until.time;
	account->clocks = clocks;
	if (state == THREAD_RUNNING)
		claim_as_running(accounting, account, elapsed);
	else
		claim(account, activity_of(state), elapsed);
	/* The check against the kernel's clock counts the short threads that no poll has found. */
	if (accounting->kind == ACCOUNT_CPU_TIME)
		account->due[RUNNING] = MIN(account->due[RUNNING], (double)clocks.run);
}

/* A thread may be polled again though it has not run, and then its wait goes on. */
static uint64_t find_wait_start(const struct time_accounting *accounting,
				const struct account *account, enum thread_state state,
				struct thread_clocks clocks)
{
	if (state == THREAD_RUNNING)
		return 0;
	if (!account->was_polled && accounting->now.round <= accounting->first_polls.round)
		return accounting->start.time;
	const struct sample *last = &account->standing;
	bool goes_on = last->stack && last->state == state && clocks.run == account->clocks.run;
	return goes_on ? last->wait_start : accounting->now.time;
}

void time_accounting_poll(struct time_accounting *accounting, const struct sample *seen,
			  struct thread_clocks clocks)
{
	struct account *account = account_of(accounting, seen->thread);
	bool is_first = !account->was_polled;
	uint64_t wait_start = find_wait_start(accounting, account, seen->state, clocks);
	if (!is_first) {
		claim(account, RUNNING, clocks.run - MIN(clocks.run, account->clocks.run));
		claim(account, RUNNABLE, clocks.wait - MIN(clocks.wait, account->clocks.wait));
	} else {
		open_account(accounting, account, seen->state, clocks);
	}
	account->was_polled = true;
	account->clocks = clocks;

	if (!is_first)
		count_until(account, accounting->before);
	close_standing(account);
	sample_release(&account->standing);
	if (seen->stack) {
		account->standing = sample_hold(seen);
		account->standing.wait_start = wait_start;
		account->standing.weight = account->standing.count = 0;
	}
	count_until(account, accounting->now);
	if (seen->state == THREAD_RUNNING) {
		close_standing(account);
		sample_release(&account->standing);
	}
}

void time_accounting_add_running(struct time_accounting *accounting, const struct sample *sample)
{
	struct account *account = account_of(accounting, sample->thread);
	struct sample poll = sample_hold(sample);
	g_array_append_val(account->polls, poll);
	sample_release(&account->last_running);
	account->last_running = sample_hold(sample);
}

/* By how much to stretch the polls of each activity, so that they take up all that is due. */
static void find_scales(const struct time_accounting *accounting, const struct account *account,
			double scales[ACTIVITIES])
{
	double seen[ACTIVITIES] = { 0 }, due[ACTIVITIES];
	for (guint i = 0; i < account->polls->len; i++) {
		const struct sample *poll = &g_array_index(account->polls, struct sample, i);
		seen[activity_of(poll->state)] += (double)poll->weight;
	}
	memcpy(due, account->due, sizeof(due));
	if (accounting->kind == ACCOUNT_CPU_TIME)
		due[RUNNABLE] = due[BLOCKED] = 0;
	double all_due = due[RUNNING] + due[RUNNABLE] + due[BLOCKED];
	if (accounting->kind == ACCOUNT_WALL_TIME_WITHOUT_RUNNABLE)
		due[RUNNING] += due[RUNNABLE];

	double all_seen = 0, all_claimed = 0;
	for (int activity = 0; activity < ACTIVITIES; activity++) {
		if (!seen[activity] || due[activity] < 0 ||
		    (activity == RUNNABLE && due[activity] < seen[activity] * LEAST_CREDIBLE_SHARE))
			due[activity] = 0;
		all_seen += seen[activity];
		all_claimed += due[activity];
	}
	for (int activity = 0; activity < ACTIVITIES; activity++) {
		double share =
			all_claimed ? due[activity] / all_claimed : seen[activity] / all_seen;
		scales[activity] = seen[activity] ? MAX(all_due, 0) * share / seen[activity] : 0;
	}
}

static void forgive_old_debts(const struct time_accounting *accounting, struct account *account)
{
	double limit = MOST_ROUNDS_OWED * (double)accounting->round_length;
	double largest = MAX(fabs(account->due[RUNNING]), fabs(account->due[RUNNABLE]));
	largest = MAX(largest, fabs(account->due[BLOCKED]));
	for (int activity = 0; largest > limit && activity < ACTIVITIES; activity++)
		account->due[activity] *= limit / largest;
}

/* A thread that gets a CPU takes the GIL at once, so its stack does not tell who had that before.
 */
static void make_runnable(struct sample *poll)
{
	poll->state = THREAD_RUNNABLE;
	if (poll->stack->gil == GIL_UNKNOWN)
		return;
	g_autoptr(stack) running = poll->stack;
	poll->stack =
		stack_hold_functions(stack_new(running->frames, running->depth, running->end));
}

static bool holds_gil(const struct sample *poll)
{
	return poll->stack->gil == GIL_HELD;
}

/* A poll often pushes the GIL's holder off its CPU, and so finds it runnable too often. But polls
 * do not change who holds it. So the time without the GIL stays as they have found it, and the
 * holder gets the runnable time that is left. */
static void weigh_gil_holder(struct account *account, double scales[ACTIVITIES])
{
	double seen[2] = { 0 }, blocked = 0;
	for (guint i = 0; i < account->polls->len; i++) {
		const struct sample *poll = &g_array_index(account->polls, struct sample, i);
		if (poll->state == THREAD_RUNNABLE)
			seen[holds_gil(poll)] += (double)poll->weight;
		else if (activity_of(poll->state) == BLOCKED && !holds_gil(poll))
			blocked += (double)poll->weight;
	}
	if (!seen[true] || !seen[false])
		return;
	double due = scales[RUNNABLE] * (seen[true] + seen[false]);
	double others = CLAMP(seen[false] + blocked * (1 - scales[BLOCKED]), 0, due);
	double parts[2] = { others / seen[false], (due - others) / seen[true] };
	scales[RUNNABLE] = 1;
	for (guint i = 0; i < account->polls->len; i++) {
		struct sample *poll = &g_array_index(account->polls, struct sample, i);
		if (poll->state == THREAD_RUNNABLE)
			poll->weight =
				(uint64_t)llround((double)poll->weight * parts[holds_gil(poll)]);
	}
}

static void pay_polls(struct time_accounting *accounting, struct account *account)
{
	if (!account->polls->len)
		return;
	double scales[ACTIVITIES] = { 1, 1, 1 };
	if (account->was_polled) {
		find_scales(accounting, account, scales);
		weigh_gil_holder(account, scales);
	}
	for (guint i = 0; i < account->polls->len; i++) {
		struct sample *poll = &g_array_index(account->polls, struct sample, i);
		poll->weight =
			(uint64_t)llround((double)poll->weight * scales[activity_of(poll->state)]);
		if (!poll->weight)
			continue;
		if (accounting->kind == ACCOUNT_WALL_TIME_WITHOUT_RUNNABLE &&
		    poll->state == THREAD_RUNNING && account->due[RUNNABLE] > account->due[RUNNING])
			make_runnable(poll);
		account->due[activity_of(poll->state)] -= (double)poll->weight;
		accounting->sink->take_sample(accounting->sink, poll);
	}
	g_array_set_size(account->polls, 0);
	/* What a timer's stacks got before the first poll is taken off the time that it brings. */
	if (accounting->kind != ACCOUNT_CPU_TIME && account->was_polled)
		forgive_old_debts(accounting, account);
}

static bool was_seen_in(const struct account *account, const struct kernel_code *code)
{
	for (guint i = 0; i < account->polls->len; i++) {
		const struct stack *stack = g_array_index(account->polls, struct sample, i).stack;
		for (uint32_t j = 0; j < stack->depth && stack->frames[j].kind == FRAME_KERNEL; j++)
			if (stack->frames[j].offset - code->start < code->size)
				return true;
	}
	return false;
}

void time_accounting_release(struct time_accounting *accounting, const struct kernel_code *code)
{
	for (guint i = 0; i < accounting->accounts->len; i++)
		if (was_seen_in(accounting->accounts->pdata[i], code))
			pay_polls(accounting, accounting->accounts->pdata[i]);
}

/* A thread that gets little of a CPU is rarely seen by a timer, yet all its time must be paid. */
static void pay_last(struct time_accounting *accounting, struct account *account)
{
	if (account->was_polled && accounting->kind != ACCOUNT_CPU_TIME && !account->polls->len &&
	    account->last_running.stack) {
		struct sample again = sample_hold(&account->last_running);
		again.time = account->counted_until.time;
		g_array_append_val(account->polls, again);
	}
	pay_polls(accounting, account);
	if (!account->was_polled)
		return;
	accounting->unpaid_time += account->due[RUNNING];
	if (accounting->kind != ACCOUNT_CPU_TIME)
		accounting->unpaid_time += account->due[RUNNABLE] + account->due[BLOCKED];
}

void time_accounting_drop(struct time_accounting *accounting, struct thread *thread)
{
	/* Should it enter the scope, its time counts from that round. */
	thread->known_since = UINT64_MAX;
	struct account *account = g_hash_table_lookup(accounting->by_thread, thread);
	if (!account)
		return;
	if (account->standing.stack)
		count_until(account, accounting->before);
	close_standing(account);
	pay_last(accounting, account);
	g_ptr_array_remove(accounting->accounts, account);
	g_hash_table_remove(accounting->by_thread, thread);
}

static void report_unpaid_time(struct time_accounting *accounting)
{
	if (accounting->unpaid_time > MOST_ROUNDS_OWED * (double)accounting->round_length)
		accounting->sink->count_loss(accounting->sink, MISSED_CPU_NANOSECONDS,
					     "in threads that were never seen running",
					     (uint64_t)accounting->unpaid_time);
	accounting->unpaid_time = 0;
}

uint64_t time_accounting_settle(struct time_accounting *accounting)
{
	guint kept = 0;
	for (guint i = 0; i < accounting->accounts->len; i++) {
		struct account *account = accounting->accounts->pdata[i];
		if (account->standing.stack)
			count_until(account,
				    last_round_before(accounting,
						      account->thread->exit_time ?: UINT64_MAX));
		close_standing(account);
		if (!account->thread->exit_time && !accounting->is_closed) {
			pay_polls(accounting, account);
			accounting->accounts->pdata[kept++] = account;
		} else {
			pay_last(accounting, account);
			g_hash_table_remove(accounting->by_thread, account->thread);
		}
	}
	g_ptr_array_set_size(accounting->accounts, (gint)kept);
	g_array_set_size(accounting->rounds, 1);
	g_array_index(accounting->rounds, struct moment, 0) = accounting->now;
	if (accounting->is_closed)
		report_unpaid_time(accounting);
	return accounting->now.time;
}

void time_accounting_close(struct time_accounting *accounting, uint64_t time)
{
	accounting->is_closed = true;
	if (accounting->kind == ACCOUNT_CPU_TIME)
		return;
	/* No poll was taken, so it is no new round. */
	accounting->now.time = time;
	g_array_append_val(accounting->rounds, accounting->now);
	for (guint i = 0; i < accounting->accounts->len; i++) {
		struct account *account = accounting->accounts->pdata[i];
		if (!account->was_polled || account->standing.stack || account->thread->exit_time)
			continue;
		claim_as_running(accounting, account, time - account->counted_until.time);
		count_until(account, accounting->now);
	}
}
