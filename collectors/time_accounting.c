/* Follows the rounds, and enters each poll into its thread's account. */
#include "collectors/time_accounting.h"

#include "collectors/time_payout.h"

struct time_accounting {
	struct payout payout;
	/* Of struct time_account, by thread and in order of first sight. */
	GHashTable *by_thread;
	GPtrArray *accounts;
	struct moment now, before;
	/* The start, and the round after it. */
	struct moment start, first_polls;
	/* The last round that was settled and those since, of struct moment. */
	GArray *rounds;
	bool is_closed;
};

struct time_accounting *time_accounting_new(struct sink *sink, enum time_accounting_kind kind)
{
	struct time_accounting *accounting = g_new0(struct time_accounting, 1);
	accounting->payout.sink = sink;
	accounting->payout.kind = kind;
	accounting->by_thread =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)time_account_free);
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

static struct time_account *account_of(struct time_accounting *accounting, struct thread *thread)
{
	struct time_account *account = g_hash_table_lookup(accounting->by_thread, thread);
	if (account)
		return account;
	account = time_account_new(thread);
	g_hash_table_insert(accounting->by_thread, thread, account);
	g_ptr_array_add(accounting->accounts, account);
	return account;
}

void time_accounting_begin_round(struct time_accounting *accounting, uint64_t time)
{
	accounting->before = accounting->now;
	accounting->payout.round_length = time - accounting->before.time;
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

/* For time of which the clocks say nothing. Where "running" may mean runnable, the past decides. */
static void claim_as_running(const struct time_accounting *accounting, struct time_account *account,
			     uint64_t time)
{
	struct thread_clocks clocks = account->clocks;
	if (accounting->payout.kind != ACCOUNT_WALL_TIME && clocks.run) {
		double waiting_share = (double)clocks.wait / (double)(clocks.run + clocks.wait);
		uint64_t waiting = (uint64_t)((double)time * waiting_share);
		time_account_claim(account, RUNNABLE, waiting);
		time -= waiting;
	}
	time_account_claim(account, RUNNING, time);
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
static void open_account(const struct time_accounting *accounting, struct time_account *account,
			 enum thread_state state, struct thread_clocks clocks)
{
	account->counted_until = moment_before_known(accounting, account->thread);
	uint64_t elapsed = accounting->now.time - account->counted_until.time;
	account->clocks = clocks;
	if (state == THREAD_RUNNING)
		claim_as_running(accounting, account, elapsed);
	else
		time_account_claim(account, activity_of(state), elapsed);
	/* The check against the kernel's clock counts the short threads that no poll has found. */
	if (accounting->payout.kind == ACCOUNT_CPU_TIME)
		account->due[RUNNING] = MIN(account->due[RUNNING], (double)clocks.run);
}

/* A thread may be polled again though it has not run, and then its wait goes on. */
static uint64_t find_wait_start(const struct time_accounting *accounting,
				const struct time_account *account, enum thread_state state,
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
	struct time_account *account = account_of(accounting, seen->thread);
	bool is_first = !account->was_polled;
	uint64_t wait_start = find_wait_start(accounting, account, seen->state, clocks);
	if (!is_first) {
		time_account_claim(account, RUNNING,
				   clocks.run - MIN(clocks.run, account->clocks.run));
		time_account_claim(account, RUNNABLE,
				   clocks.wait - MIN(clocks.wait, account->clocks.wait));
	} else {
		open_account(accounting, account, seen->state, clocks);
	}
	account->was_polled = true;
	account->clocks = clocks;

	if (!is_first)
		time_account_count_until(account, accounting->before);
	time_account_close_standing(account);
	sample_release(&account->standing);
	if (seen->stack) {
		account->standing = sample_hold(seen);
		account->standing.wait_start = wait_start;
		account->standing.weight = account->standing.count = 0;
	}
	time_account_count_until(account, accounting->now);
	if (seen->state == THREAD_RUNNING) {
		time_account_close_standing(account);
		sample_release(&account->standing);
	}
}

void time_accounting_add_running(struct time_accounting *accounting, const struct sample *sample)
{
	struct time_account *account = account_of(accounting, sample->thread);
	struct sample poll = sample_hold(sample);
	g_array_append_val(account->polls, poll);
	sample_release(&account->last_running);
	account->last_running = sample_hold(sample);
}

void time_accounting_release(struct time_accounting *accounting, const struct kernel_code *code)
{
	for (guint i = 0; i < accounting->accounts->len; i++)
		if (time_account_was_seen_in(accounting->accounts->pdata[i], code))
			payout_pay_polls(&accounting->payout, accounting->accounts->pdata[i]);
}

void time_accounting_drop(struct time_accounting *accounting, struct thread *thread)
{
	/* Should it enter the scope, its time counts from that round. */
	thread->known_since = UINT64_MAX;
	struct time_account *account = g_hash_table_lookup(accounting->by_thread, thread);
	if (!account)
		return;
	if (account->standing.stack)
		time_account_count_until(account, accounting->before);
	time_account_close_standing(account);
	payout_pay_last(&accounting->payout, account);
	g_ptr_array_remove(accounting->accounts, account);
	g_hash_table_remove(accounting->by_thread, thread);
}

uint64_t time_accounting_settle(struct time_accounting *accounting)
{
	guint kept = 0;
	for (guint i = 0; i < accounting->accounts->len; i++) {
		struct time_account *account = accounting->accounts->pdata[i];
		if (account->standing.stack)
			time_account_count_until(
				account, last_round_before(accounting, account->thread->exit_time
									       ?: UINT64_MAX));
		time_account_close_standing(account);
		if (!account->thread->exit_time && !accounting->is_closed) {
			payout_pay_polls(&accounting->payout, account);
			accounting->accounts->pdata[kept++] = account;
		} else {
			payout_pay_last(&accounting->payout, account);
			g_hash_table_remove(accounting->by_thread, account->thread);
		}
	}
	g_ptr_array_set_size(accounting->accounts, (gint)kept);
	g_array_set_size(accounting->rounds, 1);
	g_array_index(accounting->rounds, struct moment, 0) = accounting->now;
	if (accounting->is_closed)
		payout_report_unpaid(&accounting->payout);
	return accounting->now.time;
}

void time_accounting_close(struct time_accounting *accounting, uint64_t time)
{
	accounting->is_closed = true;
	if (accounting->payout.kind == ACCOUNT_CPU_TIME)
		return;
	/* No poll was taken, so it is no new round. */
	accounting->now.time = time;
	g_array_append_val(accounting->rounds, accounting->now);
	for (guint i = 0; i < accounting->accounts->len; i++) {
		struct time_account *account = accounting->accounts->pdata[i];
		if (!account->was_polled || account->standing.stack || account->thread->exit_time)
			continue;
		claim_as_running(accounting, account, time - account->counted_until.time);
		time_account_count_until(account, accounting->now);
	}
}
