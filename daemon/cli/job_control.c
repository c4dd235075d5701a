/* waitid(), a stop of profd's own, and tcsetpgrp(). */
#include "daemon/cli/job_control.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/signal_set.h"
#include "daemon/recording/command.h"

int job_control_stop_signal(const struct job_control *job)
{
	siginfo_t news = { 0 };
	waitid(P_PID, job->command, &news, WSTOPPED | WNOHANG | WNOWAIT);
	return news.si_code == CLD_STOPPED ? news.si_status : 0;
}

void job_control_follow_stop(int signal)
{
	sigset_t one = signal_set_of(signal);
	sigaction(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	raise(signal);
	pthread_sigmask(SIG_UNBLOCK, &one, NULL);
	pthread_sigmask(SIG_BLOCK, &one, NULL);
}

static bool is_split(const struct job_control *job)
{
	return getpgrp() == getpid() && getpgid(job->command) == job->command;
}

static bool move_terminal(pid_t from, pid_t to)
{
	auto_close int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return terminal >= 0 && tcgetpgrp(terminal) == from && tcsetpgrp(terminal, to) == 0;
}

void job_control_share_terminal(struct job_control *job)
{
	if (job->keeps_terminal || !is_split(job))
		return;
	if (command_has_ended(&(struct command){ .pid = job->command })) {
		move_terminal(job->command, getpgrp());
	} else if (move_terminal(getpgrp(), job->command) && !job->has_given_terminal) {
		/* Whoever has used the terminal before this was stopped for it. */
		kill(-job->command, SIGCONT);
		job->has_given_terminal = true;
	}
}

void job_control_extend_signal(struct job_control *job, const struct signalfd_siginfo *info)
{
	int signal = (int)info->ssi_signo;
	bool is_from_terminal = info->ssi_code == SI_KERNEL;
	if (getpgid(job->command) == getpgrp())
		return;
	if (!is_split(job)) {
		if (!is_from_terminal)
			kill(job->command, signal);
	} else if (is_from_terminal && (signal == SIGTTIN || signal == SIGTTOU) &&
		   move_terminal(job->command, getpgrp())) {
		job->keeps_terminal = true;
		kill(0, SIGCONT);
	} else {
		kill(-job->command, signal);
	}
}
