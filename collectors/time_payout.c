/* Stretches the polls of each state until they take up its time. */
#include "collectors/time_payout.h"

#include <math.h>

/* Time that no poll has found a stack for is given to the other states, and paid back later. But
 * the clocks also leave out what a hypervisor took, so old debts are forgiven past this size. */
#define MOST_ROUNDS_OWED 8
/* A state that the polls found far more often than the clocks allow was caused by polling. */
#define LEAST_CREDIBLE_SHARE (1.0 / 16)

/* By how much to stretch the polls of each activity, so that they take up all that is due. */
static void find_scales(const struct payout *payout, const struct time_account *account,
			double scales[ACTIVITIES])
{
	double seen[ACTIVITIES] = { 0 }, due[ACTIVITIES];
	for (guint i = 0; i < account->polls->len; i++) {
		const struct sample *poll = &g_array_index(account->polls, struct sample, i);
		seen[activity_of(poll->state)] += (double)poll->weight;
	}
	memcpy(due, account->due, sizeof(due));
	if (payout->kind == ACCOUNT_CPU_TIME)
		due[RUNNABLE] = due[BLOCKED] = 0;
	double all_due = due[RUNNING] + due[RUNNABLE] + due[BLOCKED];
	if (payout->kind == ACCOUNT_WALL_TIME_WITHOUT_RUNNABLE)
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

static void forgive_old_debts(const struct payout *payout, struct time_account *account)
{
	double limit = MOST_ROUNDS_OWED * (double)payout->round_length;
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
static void weigh_gil_holder(struct time_account *account, double scales[ACTIVITIES])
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

void payout_pay_polls(struct payout *payout, struct time_account *account)
{
	if (!account->polls->len)
		return;
	double scales[ACTIVITIES] = { 1, 1, 1 };
	if (account->was_polled) {
		find_scales(payout, account, scales);
		weigh_gil_holder(account, scales);
	}
	for (guint i = 0; i < account->polls->len; i++) {
		struct sample *poll = &g_array_index(account->polls, struct sample, i);
		poll->weight =
			(uint64_t)llround((double)poll->weight * scales[activity_of(poll->state)]);
		if (!poll->weight)
			continue;
		if (payout->kind == ACCOUNT_WALL_TIME_WITHOUT_RUNNABLE &&
		    poll->state == THREAD_RUNNING && account->due[RUNNABLE] > account->due[RUNNING])
			make_runnable(poll);
		account->due[activity_of(poll->state)] -= (double)poll->weight;
		payout->sink->take_sample(payout->sink, poll);
	}
	g_array_set_size(account->polls, 0);
	/* What a timer's stacks got before the first poll is taken off the time that it brings. */
	if (payout->kind != ACCOUNT_CPU_TIME && account->was_polled)
		forgive_old_debts(payout, account);
}

/* A thread that gets little of a CPU is rarely seen by a timer, yet all its time must be paid. */
void payout_pay_last(struct payout *payout, struct time_account *account)
{
	if (account->was_polled && payout->kind != ACCOUNT_CPU_TIME && !account->polls->len &&
	    account->last_running.stack) {
		struct sample again = sample_hold(&account->last_running);
		again.time = account->counted_until.time;
		g_array_append_val(account->polls, again);
	}
	payout_pay_polls(payout, account);
	if (!account->was_polled)
		return;
	payout->unpaid_time += account->due[RUNNING];
	if (payout->kind != ACCOUNT_CPU_TIME)
		payout->unpaid_time += account->due[RUNNABLE] + account->due[BLOCKED];
}

void payout_report_unpaid(struct payout *payout)
{
	if (payout->unpaid_time > MOST_ROUNDS_OWED * (double)payout->round_length)
		payout->sink->count_loss(payout->sink, MISSED_CPU_NANOSECONDS,
					 "in threads that were never seen running",
					 (uint64_t)payout->unpaid_time);
	payout->unpaid_time = 0;
}
