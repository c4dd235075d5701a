/* An account for each thread: the time that is due to each state, and the stacks to pay it to. */
#include "collectors/time_accounting.h"

#include <math.h>

/* Time that no look has found a stack for is lent to the other states, and paid back later. But
 * the clocks also leave out what a hypervisor took, so old debts are forgiven past this size. */
#define MOST_ROUNDS_OWED 8
/* A state that the looks found far more often than the clocks allow was caused by looking. */
#define LEAST_CREDIBLE_SHARE (1.0 / 16)

enum activity { RUNNING, RUNNABLE, BLOCKED, ACTIVITIES };

struct moment {
	uint64_t time, round;
};

struct account {
	struct thread *thread;
	/* Of struct sample, each holding its stack and labels, weighted as the look alone suggests.
	 */
	GArray *looks;
	/* The last visit, while the thread is taken to wait there still. */
	struct sample standing;
	/* The newest stack from a timer, for time that is left over at the end. */
	struct sample last_running;
	/* False while only a timer has seen the thread. */
	bool was_visited;
	struct moment counted_until;
	struct thread_clocks clocks;
	double due[ACTIVITIES];
};

struct ledger {
	struct sink *sink;
	enum ledger_kind kind;
	/* Of struct account, by thread and in order of first sight. */
	GHashTable *by_thread;
	GPtrArray *accounts;
	struct moment now, before;
	/* The start, and the round after it. */
	struct moment start, first_visits;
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
	return *sample;
}

static void sample_release(void *data)
{
	struct sample *sample = data;
	g_clear_pointer(&sample->stack, g_rc_box_release);
	g_clear_pointer(&sample->labels, g_rc_box_release);
}

static void account_free(struct account *account)
{
	sample_release(&account->standing);
	sample_release(&account->last_running);
	g_array_unref(account->looks);
	thread_unref(account->thread);
	g_free(account);
}

struct ledger *ledger_new(struct sink *sink, enum ledger_kind kind)
{
	struct ledger *ledger = g_new0(struct ledger, 1);
	ledger->sink = sink;
	ledger->kind = kind;
	ledger->by_thread = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)account_free);
	ledger->accounts = g_ptr_array_new();
	ledger->rounds = g_array_new(FALSE, FALSE, sizeof(struct moment));
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	g_hash_table_unref(ledger->by_thread);
	g_ptr_array_unref(ledger->accounts);
	g_array_unref(ledger->rounds);
	g_free(ledger);
}

static struct account *account_of(struct ledger *ledger, struct thread *thread)
{
	struct account *account = g_hash_table_lookup(ledger->by_thread, thread);
	if (account)
		return account;
	/* By the time of the settling it may be gone. */
	thread_describe(thread);
	account = g_new0(struct account, 1);
	account->thread = thread_ref(thread);
	account->looks = g_array_new(FALSE, FALSE, sizeof(struct sample));
	g_array_set_clear_func(account->looks, sample_release);
	g_hash_table_insert(ledger->by_thread, thread, account);
	g_ptr_array_add(ledger->accounts, account);
	return account;
}

void ledger_begin_round(struct ledger *ledger, uint64_t time)
{
	ledger->before = ledger->now;
	ledger->round_length = time - ledger->before.time;
	ledger->now = (struct moment){ time, ledger->now.round + 1 };
	if (ledger->now.round == 1)
		ledger->start = ledger->now;
	if (ledger->now.round <= 2)
		ledger->first_visits = ledger->now;
	g_array_append_val(ledger->rounds, ledger->now);
}

uint64_t ledger_round_time(const struct ledger *ledger)
{
	return ledger->now.time;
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
		struct sample look = sample_hold(standing);
		look.count = MAX(look.count, 1);
		g_array_append_val(account->looks, look);
	}
	standing->weight = standing->count = 0;
}

/* For time of which the clocks say nothing. Where "running" may mean runnable, the past decides. */
static void claim_as_running(const struct ledger *ledger, struct account *account, uint64_t time)
{
	struct thread_clocks clocks = account->clocks;
	if (ledger->kind != LEDGER_WALL_TIME && clocks.run) {
		double waiting_share = (double)clocks.wait / (double)(clocks.run + clocks.wait);
		uint64_t waiting = (uint64_t)((double)time * waiting_share);
		claim(account, RUNNABLE, waiting);
		time -= waiting;
	}
	claim(account, RUNNING, time);
}

static struct moment last_round_before(const struct ledger *ledger, uint64_t time)
{
	guint index = ledger->rounds->len - 1;
	while (index > 0 && g_array_index(ledger->rounds, struct moment, index).time >= time)
		index--;
	return g_array_index(ledger->rounds, struct moment, index);
}

/* A settling forgets its rounds, though a thread that they knew of may not have had a visit yet. */
static struct moment moment_before_known(const struct ledger *ledger, const struct thread *thread)
{
	uint64_t known = MIN(thread->known_since, ledger->now.time);
	if (known <= ledger->first_visits.time)
		return ledger->start;
	struct moment moment = last_round_before(ledger, known);
	moment.time = MIN(moment.time, known);
	return moment;
}

/* A short thread is rarely seen, so a thread's first visit stands for a whole round; and for more,
 * where earlier rounds knew of it but had no room for its stack. */
static void open_account(const struct ledger *ledger, struct account *account,
			 enum thread_state state, struct thread_clocks clocks)
{
	account->counted_until = moment_before_known(ledger, account->thread);
	uint64_t elapsed = ledger->now.time - account->counted_until.time;
	account->clocks = clocks;
	if (state == THREAD_RUNNING)
		claim_as_running(ledger, account, elapsed);
	else
		claim(account, activity_of(state), elapsed);
	/* The check against the kernel's clock counts the short threads that no look has found. */
	if (ledger->kind == LEDGER_CPU_TIME)
		account->due[RUNNING] = MIN(account->due[RUNNING], (double)clocks.run);
}

void ledger_visit(struct ledger *ledger, const struct sample *seen, struct thread_clocks clocks)
{
	struct account *account = account_of(ledger, seen->thread);
	bool is_first = !account->was_visited;
	if (!is_first) {
		claim(account, RUNNING, clocks.run - MIN(clocks.run, account->clocks.run));
		claim(account, RUNNABLE, clocks.wait - MIN(clocks.wait, account->clocks.wait));
	} else {
		open_account(ledger, account, seen->state, clocks);
	}
	account->was_visited = true;
	account->clocks = clocks;

	if (!is_first)
		count_until(account, ledger->before);
	close_standing(account);
	sample_release(&account->standing);
	if (seen->stack) {
		account->standing = sample_hold(seen);
		account->standing.weight = account->standing.count = 0;
	}
	count_until(account, ledger->now);
	if (seen->state == THREAD_RUNNING) {
		close_standing(account);
		sample_release(&account->standing);
	}
}

void ledger_add_running(struct ledger *ledger, const struct sample *sample)
{
	struct account *account = account_of(ledger, sample->thread);
	struct sample look = sample_hold(sample);
	g_array_append_val(account->looks, look);
	sample_release(&account->last_running);
	account->last_running = sample_hold(sample);
}

/* By how much to stretch the looks of each activity, so that they take up all that is due. */
static void find_scales(const struct ledger *ledger, const struct account *account,
			double scales[ACTIVITIES])
{
	double seen[ACTIVITIES] = { 0 }, due[ACTIVITIES];
	for (guint i = 0; i < account->looks->len; i++) {
		const struct sample *look = &g_array_index(account->looks, struct sample, i);
		seen[activity_of(look->state)] += (double)look->weight;
	}
	memcpy(due, account->due, sizeof(due));
	if (ledger->kind == LEDGER_CPU_TIME)
		due[RUNNABLE] = due[BLOCKED] = 0;
	double all_due = due[RUNNING] + due[RUNNABLE] + due[BLOCKED];
	if (ledger->kind == LEDGER_WALL_TIME_WITHOUT_RUNNABLE)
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

static void forgive_old_debts(const struct ledger *ledger, struct account *account)
{
	double limit = MOST_ROUNDS_OWED * (double)ledger->round_length;
	double largest = MAX(fabs(account->due[RUNNING]), fabs(account->due[RUNNABLE]));
	largest = MAX(largest, fabs(account->due[BLOCKED]));
	for (int activity = 0; largest > limit && activity < ACTIVITIES; activity++)
		account->due[activity] *= limit / largest;
}

static void pay_looks(struct ledger *ledger, struct account *account)
{
	if (!account->looks->len)
		return;
	double scales[ACTIVITIES] = { 1, 1, 1 };
	if (account->was_visited)
		find_scales(ledger, account, scales);
	for (guint i = 0; i < account->looks->len; i++) {
		struct sample *look = &g_array_index(account->looks, struct sample, i);
		look->weight =
			(uint64_t)llround((double)look->weight * scales[activity_of(look->state)]);
		if (!look->weight)
			continue;
		if (ledger->kind == LEDGER_WALL_TIME_WITHOUT_RUNNABLE &&
		    look->state == THREAD_RUNNING && account->due[RUNNABLE] > account->due[RUNNING])
			look->state = THREAD_RUNNABLE;
		account->due[activity_of(look->state)] -= (double)look->weight;
		ledger->sink->take_sample(ledger->sink, look);
	}
	g_array_set_size(account->looks, 0);
	/* What a timer's stacks got before the first visit is taken off the time that it brings. */
	if (ledger->kind != LEDGER_CPU_TIME && account->was_visited)
		forgive_old_debts(ledger, account);
}

/* A thread that gets little of a CPU is rarely seen by a timer, yet all its time must be paid. */
static void pay_last(struct ledger *ledger, struct account *account)
{
	if (account->was_visited && ledger->kind != LEDGER_CPU_TIME && !account->looks->len &&
	    account->last_running.stack) {
		struct sample again = sample_hold(&account->last_running);
		again.time = account->counted_until.time;
		g_array_append_val(account->looks, again);
	}
	pay_looks(ledger, account);
	if (!account->was_visited)
		return;
	ledger->unpaid_time += account->due[RUNNING];
	if (ledger->kind != LEDGER_CPU_TIME)
		ledger->unpaid_time += account->due[RUNNABLE] + account->due[BLOCKED];
}

static void report_unpaid_time(struct ledger *ledger)
{
	if (ledger->unpaid_time > MOST_ROUNDS_OWED * (double)ledger->round_length)
		ledger->sink->count_loss(ledger->sink, MISSED_CPU_NANOSECONDS,
					 "in threads that were never seen running",
					 (uint64_t)ledger->unpaid_time);
	ledger->unpaid_time = 0;
}

uint64_t ledger_settle(struct ledger *ledger)
{
	guint kept = 0;
	for (guint i = 0; i < ledger->accounts->len; i++) {
		struct account *account = ledger->accounts->pdata[i];
		if (account->standing.stack)
			count_until(account, last_round_before(ledger, account->thread->exit_time
									       ?: UINT64_MAX));
		close_standing(account);
		if (!account->thread->exit_time && !ledger->is_closed) {
			pay_looks(ledger, account);
			ledger->accounts->pdata[kept++] = account;
		} else {
			pay_last(ledger, account);
			g_hash_table_remove(ledger->by_thread, account->thread);
		}
	}
	g_ptr_array_set_size(ledger->accounts, (gint)kept);
	g_array_set_size(ledger->rounds, 1);
	g_array_index(ledger->rounds, struct moment, 0) = ledger->now;
	if (ledger->is_closed)
		report_unpaid_time(ledger);
	return ledger->now.time;
}

void ledger_close(struct ledger *ledger, uint64_t time)
{
	ledger->is_closed = true;
	if (ledger->kind == LEDGER_CPU_TIME)
		return;
	/* No look was taken, so it is no new round. */
	ledger->now.time = time;
	g_array_append_val(ledger->rounds, ledger->now);
	for (guint i = 0; i < ledger->accounts->len; i++) {
		struct account *account = ledger->accounts->pdata[i];
		if (!account->was_visited || account->standing.stack || account->thread->exit_time)
			continue;
		claim_as_running(ledger, account, time - account->counted_until.time);
		count_until(account, ledger->now);
	}
}
