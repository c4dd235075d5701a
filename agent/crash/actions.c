/* Keeps each action without a lock, since handlers both read and set them. */
#include "agent/crash/actions.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/go_handler.h"
#include "agent/core/lookup.h"
#include "agent/core/system.h"
#include "agent/crash/crash.h"

/* A reader's copy is whole unless this many writers come by meanwhile. */
#define VERSIONS 8
/* The other side may be the code that a handler has interrupted, or have been left by a fork. */
#define MOST_YIELDS 1000000

/* The signals that dump core, by what a program's handler for one is likely to mean. */
enum signal_class {
	/* A crash, unless it recovers. So the agent's handler always stands in front. */
	CLASS_CRASH,
	/* The work of a debugger or a sandbox, which is left to itself. */
	CLASS_TRAP,
	/* An orderly end, which is left to itself too. */
	CLASS_REQUEST,
};

static const struct {
	uint8_t number, class;
} signals[] = {
	{ SIGSEGV, CLASS_CRASH },   { SIGBUS, CLASS_CRASH },	{ SIGILL, CLASS_CRASH },
	{ SIGFPE, CLASS_CRASH },    { SIGABRT, CLASS_CRASH },	{ SIGTRAP, CLASS_TRAP },
	{ SIGSYS, CLASS_TRAP },	    { SIGQUIT, CLASS_REQUEST }, { SIGXCPU, CLASS_REQUEST },
	{ SIGXFSZ, CLASS_REQUEST },
};

#define SIGNAL_COUNT (sizeof(signals) / sizeof(signals[0]))

static struct watched {
	_Atomic unsigned written;
	/* Go passes faults in C code on to the handler that it found at its start, if any. */
	_Atomic bool has_met_go, go_passes_on;
	const struct kernel_action *_Atomic current;
	struct kernel_action versions[VERSIONS];
} watched[SIGNAL_COUNT];

/* How many of them, from the first on, are watched. */
static unsigned watched_count;
static signal_handler *_Atomic own_handler;
static __typeof__(&sigaction) real_sigaction;
static pid_t owner;
static _Atomic bool are_wrapped;
/* In a running program the handlers come and go while other threads set actions. Each side raises
 * its own count before it reads the other's. */
static _Atomic int swaps, switches;

static bool wait_for_none(const _Atomic int *count)
{
	unsigned yields = 0;
	for (; *count > 0 && yields < MOST_YIELDS; yields++)
		system_call(SYS_sched_yield);
	return yields < MOST_YIELDS;
}

static struct watched *find(int number)
{
	for (unsigned i = 0; i < watched_count; i++)
		if (signals[i].number == number)
			return &watched[i];
	return NULL;
}

static enum signal_class class_of(int number)
{
	return signals[find(number) - watched].class;
}

bool signal_means_crash(int number)
{
	return class_of(number) == CLASS_CRASH;
}

bool signal_is_request(int number)
{
	return class_of(number) == CLASS_REQUEST;
}

struct sigaction action_of(int number)
{
	struct kernel_action kept = *atomic_load(&find(number)->current);
	struct sigaction action = { .sa_handler = kept.handler,
				    .sa_restorer = kept.restorer,
				    .sa_flags = (int)kept.flags };
	memcpy(&action.sa_mask, &kept.mask, sizeof(kept.mask));
	return action;
}

bool action_is_passed_on_by_go(int number)
{
	return find(number)->go_passes_on;
}

/* An ignored signal has no handler, so that it interrupts nothing and stays ignored across an exec.
 * The kernel ignores a request to a namespace's first process too, unless that has a handler. */
static bool needs_own_handler(int number, const struct sigaction *action)
{
	if (action->sa_handler == SIG_IGN || (signal_is_request(number) && owner == 1))
		return false;
	return signal_means_crash(number) || action->sa_handler == SIG_DFL ||
	       action->sa_flags & SA_RESETHAND || (number == SIGTRAP && go_handler_is(action));
}

/* The kernel's action does all that the program's would, but for the call itself. */
static struct sigaction action_for_kernel(int number, struct sigaction action)
{
	if (needs_own_handler(number, &action)) {
		if (action.sa_handler == SIG_DFL)
			action = (struct sigaction){ .sa_flags = SA_ONSTACK | SA_RESTART };
		action.sa_sigaction = own_handler;
		action.sa_flags &= ~SA_RESETHAND;
		action.sa_flags |= SA_SIGINFO | (number == SIGSEGV ? SA_ONSTACK : 0);
	}
	return action;
}

static void install(int number, struct sigaction action)
{
	action = action_for_kernel(number, action);
	real_sigaction(number, &action, NULL);
}

static void keep(struct watched *entry, const struct sigaction *action)
{
	const struct kernel_action *earlier = entry->current;
	if (go_handler_is(action) && !atomic_exchange(&entry->has_met_go, true))
		entry->go_passes_on = earlier && earlier->handler != SIG_DFL;
	struct kernel_action *version = &entry->versions[entry->written++ % VERSIONS];
	*version = kernel_action_of(action);
	atomic_store(&entry->current, version);
}

void action_set(int number, const struct sigaction *action)
{
	struct watched *entry = find(number);
	/* A child of vfork() has actions of its own, but its parent's memory. */
	if (!entry || !own_handler || getpid() != owner) {
		real_sigaction(number, action, NULL);
		return;
	}
	keep(entry, action);
	install(number, *action);
}

void action_restore_default(int number)
{
	real_sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
}

/* A call past the wrappers may replace the action between the look and the change. */
static void claim(int number, struct sigaction action)
{
	for (sighandler_t expected = action.sa_handler;;) {
		keep(find(number), &action);
		struct sigaction own = action_for_kernel(number, action);
		if (real_sigaction(number, &own, &action) != 0 || action.sa_handler == expected ||
		    action.sa_sigaction == own_handler)
			return;
		expected = own.sa_handler;
	}
}

void actions_reclaim(void)
{
	for (unsigned i = 0; i < watched_count; i++) {
		struct sigaction present;
		if (real_sigaction(signals[i].number, NULL, &present) != 0 ||
		    present.sa_sigaction == own_handler)
			continue;
		if (!needs_own_handler(signals[i].number, &present))
			keep(&watched[i], &present);
		else if (own_handler && getpid() == owner)
			claim(signals[i].number, present);
	}
}

static bool wrappers_precede_libc(void)
{
	const struct link_map *object = _r_debug.r_map;
	for (; object && !lookup_in(object, "gnu_get_libc_version"); object = object->l_next)
		if (lookup_in(object, "profd_start") || lookup_in(object, "profd_is_preloaded"))
			return true;
	return false;
}

void actions_arm(signal_handler *handler, bool is_routed)
{
	/* Past the wrappers, a runtime would find the agent's handler, and might call it for a
	 * signal that is no crash. */
	bool watches_all = is_routed || wrappers_precede_libc();
	while (watched_count < SIGNAL_COUNT &&
	       (watches_all || signals[watched_count].class == CLASS_CRASH))
		watched_count++;
	real_sigaction = lookup_next("sigaction");
	owner = getpid();
	switches++;
	own_handler = handler;
	actions_reclaim();
	switches--;
}

bool actions_disarm(void)
{
	if (!own_handler)
		return false;
	switches++;
	wait_for_none(&swaps);
	for (unsigned i = 0; i < watched_count; i++) {
		struct sigaction present, programs = action_of(signals[i].number);
		if (real_sigaction(signals[i].number, NULL, &present) == 0 &&
		    present.sa_sigaction == own_handler)
			real_sigaction(signals[i].number, &programs, NULL);
	}
	bool is_owner = getpid() == owner;
	if (is_owner)
		own_handler = NULL;
	switches--;
	return is_owner;
}

void actions_follow_fork(void)
{
	swaps = switches = 0;
	if (!own_handler)
		return;
	bool was_first = owner == 1;
	owner = (pid_t)system_call(SYS_getpid);
	for (unsigned i = 0; was_first != (owner == 1) && i < watched_count; i++) {
		struct sigaction present;
		if (signals[i].class == CLASS_REQUEST &&
		    profd_crash_swap_action(signals[i].number, NULL, &present))
			action_set(signals[i].number, &present);
	}
}

static bool swap_action(int number, const struct sigaction *action, struct sigaction *earlier)
{
	struct sigaction present;
	if (!own_handler || real_sigaction(number, NULL, &present) != 0)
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

bool profd_crash_swap_action(int number, const struct sigaction *action, struct sigaction *earlier)
{
	if (!own_handler || !find(number))
		return false;
	swaps++;
	/* Another switch may begin between the end of the wait and the count. */
	for (bool has_ended = true; has_ended && switches > 0;) {
		swaps--;
		has_ended = wait_for_none(&switches);
		swaps++;
	}
	bool is_done = swap_action(number, action, earlier);
	swaps--;
	return is_done;
}

bool actions_are_wrapped(void)
{
	return are_wrapped;
}

bool profd_crash_is_armed(void)
{
	return own_handler;
}
