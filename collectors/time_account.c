/* Keeps a thread's polls, and counts its time. */
#include "collectors/time_account.h"

struct time_account *time_account_new(struct thread *thread)
{
	/* By the time of the settling it may be gone. */
	thread_describe(thread);
	struct time_account *account = g_new0(struct time_account, 1);
	account->thread = thread_ref(thread);
	account->polls = g_array_new(FALSE, FALSE, sizeof(struct sample));
	g_array_set_clear_func(account->polls, sample_release);
	return account;
}

void time_account_free(struct time_account *account)
{
	sample_release(&account->standing);
	sample_release(&account->last_running);
	g_array_unref(account->polls);
	thread_unref(account->thread);
	g_free(account);
}

void time_account_count_until(struct time_account *account, struct moment moment)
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

void time_account_claim(struct time_account *account, enum activity activity, uint64_t time)
{
	account->due[activity] += (double)time;
	account->due[BLOCKED] -= (double)time;
}

void time_account_close_standing(struct time_account *account)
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

bool time_account_was_seen_in(const struct time_account *account, const struct kernel_code *code)
{
	for (guint i = 0; i < account->polls->len; i++) {
		const struct stack *stack = g_array_index(account->polls, struct sample, i).stack;
		for (uint32_t j = 0; j < stack->depth && stack->frames[j].kind == FRAME_KERNEL; j++)
			if (stack->frames[j].offset - code->start < code->size)
				return true;
	}
	return false;
}
