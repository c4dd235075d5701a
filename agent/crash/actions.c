/* Keeps each action without a lock, since handlers both read and set them. */
#include "agent/crash/actions.h"

#include <stdatomic.h>
#include <unistd.h>

#include "agent/core/lookup.h"
#include "agent/core/system.h"
#include "agent/crash/crash.h"

/* A reader's copy is whole unless this many writers come by meanwhile. */
#define VERSIONS 8

static struct watched {
	int number;
	_Atomic unsigned written;
	const struct sigaction *_Atomic current;
	struct sigaction versions[VERSIONS];
} watched[] = {
	{ .number = SIGSEGV }, { .number = SIGBUS },  { .number = SIGILL },
	{ .number = SIGFPE },  { .number = SIGABRT },
};

#define WATCHED_END (watched + sizeof(watched) / sizeof(watched[0]))

static signal_handler *_Atomic own_handler;
static __typeof__(&sigaction) real_sigaction;
static pid_t owner;
static _Atomic bool are_wrapped;

static struct watched *find(int number)
{
	for (struct watched *each = watched; each < WATCHED_END; each++)
		if (each->number == number)
			return each;
	return NULL;
}

struct sigaction action_of(int number)
{
	return *atomic_load(&find(number)->current);
}

/* The kernel's action does all that the program's would, but for the call itself. An ignored signal
 * has none, so that it interrupts nothing and stays ignored across an exec. */
static void install(int number, struct sigaction action)
{
	if (action.sa_handler == SIG_DFL)
		action = (struct sigaction){ .sa_flags = SA_ONSTACK | SA_RESTART };
	if (action.sa_handler != SIG_IGN) {
		action.sa_sigaction = own_handler;
		action.sa_flags &= ~SA_RESETHAND;
		action.sa_flags |= SA_SIGINFO | (number == SIGSEGV ? SA_ONSTACK : 0);
	}
	real_sigaction(number, &action, NULL);
}

void action_set(int number, const struct sigaction *action)
{
	struct watched *entry = find(number);
	/* A child of vfork() has actions of its own, but its parent's memory. */
	if (!entry || !own_handler || getpid() != owner) {
		real_sigaction(number, action, NULL);
		return;
	}
	struct sigaction *version = &entry->versions[entry->written++ % VERSIONS];
	*version = *action;
	atomic_store(&entry->current, version);
	install(number, *version);
}

void action_restore_default(int number)
{
	real_sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
}

void actions_reclaim(void)
{
	for (const struct watched *each = watched; each < WATCHED_END; each++) {
		struct sigaction present;
		if (real_sigaction(each->number, NULL, &present) == 0 &&
		    present.sa_sigaction != own_handler)
			action_set(each->number, &present);
	}
}

void actions_arm(signal_handler *handler)
{
	real_sigaction = lookup_next("sigaction");
	owner = getpid();
	own_handler = handler;
	actions_reclaim();
}

bool actions_disarm(void)
{
	if (!own_handler)
		return false;
	for (const struct watched *each = watched; each < WATCHED_END; each++) {
		struct sigaction present;
		if (real_sigaction(each->number, NULL, &present) == 0 &&
		    present.sa_sigaction == own_handler)
			real_sigaction(each->number, each->current, NULL);
	}
	if (getpid() != owner)
		return false;
	own_handler = NULL;
	return true;
}

void actions_follow_fork(void)
{
	if (own_handler)
		owner = (pid_t)system_call(SYS_getpid);
}

bool profd_crash_swap_action(int number, const struct sigaction *action, struct sigaction *earlier)
{
	struct sigaction present;
	if (!own_handler || !find(number) || real_sigaction(number, NULL, &present) != 0)
		return false;
	are_wrapped = true;
	if (present.sa_sigaction == own_handler)
		present = action_of(number);
	/* Whoever read the agent's handler past the wrappers may put it back through them. */
	if (action && action->sa_sigaction == own_handler)
		install(number, action_of(number));
	else if (action)
		action_set(number, action);
	if (earlier)
		*earlier = present;
	return true;
}

bool actions_are_wrapped(void)
{
	return are_wrapped;
}

bool profd_crash_is_armed(void)
{
	return own_handler;
}
