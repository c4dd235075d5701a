/* Compares the signals that profd gets with the witness's, and passes on those that differ. */
#include "daemon/cli/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text/fatal.h"
#include "base/text/values.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/job_control.h"
#include "daemon/recording/command.h"

/* The command's stops are polled for, since SIGCHLD belongs to the ptrace collector. */
#define POLL_INTERVAL_MS 50
/* `timeout` and systemd signal profd first, and all the others a moment later. */
#define SENDER_PATIENCE_US 20000
#define LAST_PATIENCE (2 * SECOND)
#define THREAD_STACK_SIZE (256 << 10)
#define NUMBER_SIZE 12

struct relay {
	pid_t command;
	struct witness witness;
	struct job_control job;
	sigset_t ending;
	bool keeps_sigusr1;
	int signals, wish_counter, dismissal;
	pthread_t thread;
	_Atomic pid_t thread_id;
	bool is_started;
	struct fatal_hooks hooks;
	char command_text[NUMBER_SIZE], witness_text[NUMBER_SIZE], socket_text[NUMBER_SIZE];

	/* Guards the rest, the witness and the job. */
	GMutex lock;
	/* Of struct signalfd_siginfo: those that are not yet dealt with. */
	GArray *arrivals;
	/* How many of each the witness has reported. */
	unsigned seen[NSIG];
	unsigned wishes;
	bool is_impatient;
	/* The first ending signal since then, or 0, and when it came. */
	int last_signal;
	uint64_t last_signal_time;
};

/* profd has handlers for its own faults and for the demangler's timer, which pass the others on. */
static bool is_handled(int number)
{
	return number == SIGABRT || number == SIGBUS || number == SIGSEGV || number == SIGVTALRM;
}

void relay_block_signals(void)
{
	sigset_t set;
	sigfillset(&set);
	sigdelset(&set, SIGABRT);
	sigdelset(&set, SIGBUS);
	sigdelset(&set, SIGSEGV);
	sigprocmask(SIG_SETMASK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
}

static bool is_stop(uint32_t number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* The kernel does the same to pending signals, and so the witness may never see them. */
static void cancel_opposites(GArray *arrivals, uint32_t number)
{
	for (guint i = 0; (number == SIGCONT || is_stop(number)) && i < arrivals->len; i++) {
		uint32_t *earlier = &g_array_index(arrivals, struct signalfd_siginfo, i).ssi_signo;
		if (number == SIGCONT ? is_stop(*earlier) : *earlier == SIGCONT)
			*earlier = 0;
	}
}

static void read_arrivals(struct relay *relay)
{
	for (struct signalfd_siginfo info; read(relay->signals, &info, sizeof(info)) > 0;) {
		pid_t sender = (pid_t)info.ssi_pid;
		if (sender == getpid() || sender == relay->witness.pid)
			continue;
		cancel_opposites(relay->arrivals, info.ssi_signo);
		g_array_append_val(relay->arrivals, info);
	}
}

/* A signal goes to the members of a group one by one, under a lock that this call waits for
 * before it finds that there is no such process. */
static void await_senders(void)
{
	setpgid(G_MAXINT, 0);
}

static void add_wish(struct relay *relay, unsigned wishes)
{
	relay->wishes |= wishes;
	eventfd_write(relay->wish_counter, 1);
}

static void send_on(pid_t pid, const struct signalfd_siginfo *info)
{
	if (info->ssi_code != SI_QUEUE) {
		kill(pid, (int)info->ssi_signo);
		return;
	}
	siginfo_t copy = { .si_signo = (int)info->ssi_signo, .si_code = SI_QUEUE };
	copy.si_pid = (pid_t)info->ssi_pid;
	copy.si_uid = info->ssi_uid;
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	copy.si_ptr = (void *)info->ssi_ptr;
	syscall(SYS_rt_sigqueueinfo, pid, copy.si_signo, &copy);
}

static void deal_with(struct relay *relay, const struct signalfd_siginfo *info, bool is_for_group)
{
	int number = (int)info->ssi_signo;
	bool is_save = number == SIGUSR1 && relay->keeps_sigusr1;
	/* The limit on CPU time counts for each process, so that one is about profd. */
	bool is_own_limit = number == SIGXCPU && info->ssi_code == SI_KERNEL;
	bool is_ending = is_own_limit || sigismember(&relay->ending, number);
	if (is_save || is_ending)
		add_wish(relay, is_save ? WISH_TO_SAVE
					: WISH_TO_END | (number == SIGQUIT ? WISH_TO_QUIT : 0));
	if (is_ending && relay->is_impatient && !relay->last_signal) {
		relay->last_signal = number;
		relay->last_signal_time = clock_now();
	}

	if (is_for_group) {
		job_control_extend_signal(&relay->job, info);
	} else if ((pid_t)info->ssi_pid == relay->command) {
		/* It was meant for the command's parent. */
		if (!is_save && !is_ending && getppid() > 0)
			send_on(getppid(), info);
	} else if (!is_save && !is_own_limit) {
		send_on(relay->command, info);
	}
}

static bool is_all_seen(const GArray *arrivals, const unsigned seen[NSIG])
{
	for (guint i = 0; i < arrivals->len; i++)
		if (!seen[g_array_index(arrivals, struct signalfd_siginfo, i).ssi_signo])
			return false;
	return true;
}

static void die_if_impatient(const struct relay *relay)
{
	if (!relay->last_signal || clock_now() - relay->last_signal_time < LAST_PATIENCE ||
	    !command_has_ended(&(struct command){ .pid = relay->command }))
		return;
	die_of_signal(relay->last_signal);
	_exit(EXIT_STATUS_FOR_SIGNALS + relay->last_signal);
}

/* The witness has got all of the group's signals that profd had before it was asked, and profd has
 * afterwards all that the witness reported. A later one waits for the next round. */
static void relay_round(struct relay *relay)
{
	GArray *arrivals = relay->arrivals;
	unsigned *seen = relay->seen;
	read_arrivals(relay);
	guint due = arrivals->len, kept = 0;
	await_senders();
	witness_collect(&relay->witness, seen);
	if (!is_all_seen(arrivals, seen)) {
		g_usleep(SENDER_PATIENCE_US);
		witness_collect(&relay->witness, seen);
	}
	await_senders();
	read_arrivals(relay);

	job_control_share_terminal(&relay->job);
	for (guint i = 0; i < arrivals->len; i++) {
		struct signalfd_siginfo info = g_array_index(arrivals, struct signalfd_siginfo, i);
		bool is_for_group = seen[info.ssi_signo];
		/* Real-time signals queue up. The others merge, here and there differently. */
		if (is_for_group && (int)info.ssi_signo >= SIGRTMIN)
			seen[info.ssi_signo]--;
		else if (is_handled((int)info.ssi_signo))
			seen[info.ssi_signo] = 0;
		if (info.ssi_signo && (is_for_group || i < due))
			deal_with(relay, &info, is_for_group);
		else if (info.ssi_signo)
			g_array_index(arrivals, struct signalfd_siginfo, kept++) = info;
	}
	g_array_set_size(arrivals, kept);
	/* One that goes through a handler may still be on its way. */
	for (int number = 1; number < NSIG; number++)
		if (!is_handled(number))
			seen[number] = 0;
}

static bool has_news(const struct relay *relay)
{
	struct pollfd sources[] = { { relay->signals, POLLIN, 0 },
				    { relay->witness.socket, POLLIN, 0 } };
	return relay->arrivals->len || poll(sources, G_N_ELEMENTS(sources), 0) > 0;
}

bool relay_step(struct relay *relay)
{
	g_mutex_lock(&relay->lock);
	struct pollfd sources[] = { { relay->dismissal, POLLIN, 0 },
				    { relay->signals, POLLIN, 0 },
				    { relay->witness.socket, POLLIN, 0 } };
	int timeout = relay->arrivals->len ? 0 : POLL_INTERVAL_MS;
	g_mutex_unlock(&relay->lock);
	poll(sources, G_N_ELEMENTS(sources), timeout);

	g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&relay->lock);
	if (has_news(relay))
		relay_round(relay);
	die_if_impatient(relay);
	job_control_share_terminal(&relay->job);
	int stop = has_news(relay) ? 0 : job_control_stop_signal(&relay->job);
	if (stop) {
		witness_watch_command(&relay->witness);
		job_control_follow_stop(stop);
		relay_round(relay);
	}
	return !sources[0].revents;
}

static void *run_thread(void *data)
{
	struct relay *relay = data;
	relay->thread_id = gettid();
	while (relay_step(relay))
		continue;
	return NULL;
}

/* An exec gives up all that the recording holds, and keeps the pid and the children. */
static void await_command(void *data)
{
	struct relay *relay = data;
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	fcntl(relay->witness.socket, F_SETFD, 0);
	execl("/proc/self/exe", "profd", AWAIT_COMMAND, relay->command_text, relay->witness_text,
	      relay->socket_text, NULL);
}

/* Only a queued signal can keep its sender. */
static void pass_to_thread(void *data, const siginfo_t *info)
{
	const struct relay *relay = data;
	siginfo_t copy = *info;
	copy.si_code = SI_QUEUE;
	syscall(SYS_rt_tgsigqueueinfo, getpid(), relay->thread_id, copy.si_signo, &copy);
}

struct relay *relay_new(pid_t command, struct witness witness, const sigset_t *ending,
			bool keeps_sigusr1)
{
	sigset_t relayed;
	sigfillset(&relayed);
	sigdelset(&relayed, SIGCHLD);
	struct relay *relay = g_new(struct relay, 1);
	*relay = (struct relay){
		.command = command,
		.witness = witness,
		.job = { .command = command },
		.ending = *ending,
		.keeps_sigusr1 = keeps_sigusr1,
		.signals = signalfd(-1, &relayed, SFD_NONBLOCK | SFD_CLOEXEC),
		.wish_counter = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
		.dismissal = eventfd(0, EFD_CLOEXEC),
		.hooks = { .after_message = await_command,
			   .take_signal = pass_to_thread,
			   .data = relay },
		.arrivals = g_array_new(FALSE, FALSE, sizeof(struct signalfd_siginfo)),
	};
	g_snprintf(relay->command_text, NUMBER_SIZE, "%d", command);
	g_snprintf(relay->witness_text, NUMBER_SIZE, "%d", witness.pid);
	g_snprintf(relay->socket_text, NUMBER_SIZE, "%d", witness.socket);
	return relay;
}

gboolean relay_start(struct relay *relay, GError **error)
{
	sigset_t all;
	sigfillset(&all);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	pthread_attr_setsigmask_np(&attributes, &all);
	int failure = pthread_create(&relay->thread, &attributes, run_thread, relay);
	pthread_attr_destroy(&attributes);
	if (failure)
		return file_fail(g_file_error_from_errno(failure), error,
				 "cannot start a thread: %s.\n"
				 "Raise `ulimit -u`, or the cgroup's limit on tasks.",
				 g_strerror(failure));
	relay->is_started = true;
	fatal_set_hooks(&relay->hooks);
	return TRUE;
}

void relay_free(struct relay *relay)
{
	fatal_set_hooks(NULL);
	eventfd_write(relay->dismissal, 1);
	if (relay->is_started)
		pthread_join(relay->thread, NULL);
	witness_end(&relay->witness);
	close(relay->signals);
	close(relay->wish_counter);
	close(relay->dismissal);
	g_array_unref(relay->arrivals);
	g_free(relay);
}

int relay_descriptor(const struct relay *relay)
{
	return relay->wish_counter;
}

unsigned relay_take_wishes(struct relay *relay)
{
	g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&relay->lock);
	/* Twice, for those that a round leaves to the next. */
	for (int rounds = 0; rounds < 2 && has_news(relay); rounds++)
		relay_round(relay);
	eventfd_read(relay->wish_counter, &(eventfd_t){ 0 });
	unsigned wishes = relay->wishes;
	relay->wishes = 0;
	return wishes;
}

void relay_set_impatient(struct relay *relay, bool is_impatient)
{
	g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&relay->lock);
	relay->is_impatient = is_impatient;
	relay->last_signal = 0;
}
