/* The witness reports each signal's number as a byte, and answers a request for all with a zero. */
#include "daemon/cli/witness.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/helper_process.h"
#include "stacks/target/procfs.h"

#define POLL_INTERVAL_MS 50

enum request { REPORT_ALL, WATCH_COMMAND };

static void send_byte(int socket, uint8_t byte)
{
	TEMP_FAILURE_RETRY(send(socket, &byte, 1, MSG_NOSIGNAL));
}

static bool is_stopped(pid_t pid)
{
	struct task_status status;
	pid_t tid = procfs_live_thread(pid);
	return tid && procfs_status(pid, tid, &status) && g_ascii_toupper(status.state) == 'T';
}

static G_NORETURN void run_witness(pid_t profd, pid_t command)
{
	sigset_t all;
	sigfillset(&all);
	int signals = signalfd(-1, &all, SFD_NONBLOCK);
	struct pollfd sources[] = { { HELPER_SOCKET, POLLIN, 0 }, { signals, POLLIN, 0 } };
	for (uint8_t request = REPORT_ALL;;) {
		poll(sources, G_N_ELEMENTS(sources),
		     request == WATCH_COMMAND ? POLL_INTERVAL_MS : -1);
		ssize_t size = recv(HELPER_SOCKET, &request, 1, MSG_DONTWAIT);
		if (size == 0 || (size < 0 && errno != EAGAIN))
			_exit(0);
		for (struct signalfd_siginfo info; read(signals, &info, sizeof(info)) > 0;)
			if (info.ssi_pid != (uint32_t)profd)
				send_byte(HELPER_SOCKET, info.ssi_signo);
		if (size > 0 && request == REPORT_ALL)
			send_byte(HELPER_SOCKET, 0);
		if (size < 0 && request == WATCH_COMMAND && !is_stopped(command))
			kill(profd, SIGCONT);
	}
}

gboolean witness_start(struct witness *witness, pid_t command, GError **error)
{
	pid_t profd = getpid();
	witness->pid = helper_process_fork("signal-witness", &witness->socket, error);
	if (witness->pid == 0)
		run_witness(profd, command);
	return witness->pid > 0;
}

void witness_end(struct witness *witness)
{
	if (witness->socket >= 0)
		helper_process_end(witness->pid, witness->socket);
	witness->socket = -1;
}

/* SIGSTOP to the group stops it, and a SIGCONT to profd alone leaves it so. */
static void continue_if_stopped(const struct witness *witness)
{
	siginfo_t news = { 0 };
	if (waitid(P_PID, witness->pid, &news, WSTOPPED | WNOHANG) == 0 && news.si_pid)
		kill(witness->pid, SIGCONT);
}

void witness_collect(struct witness *witness, unsigned counts[NSIG])
{
	if (witness->socket < 0)
		return;
	send_byte(witness->socket, REPORT_ALL);
	for (;;) {
		uint8_t number;
		if (poll(&(struct pollfd){ witness->socket, POLLIN, 0 }, 1, POLL_INTERVAL_MS) <=
		    0) {
			continue_if_stopped(witness);
		} else if (recv(witness->socket, &number, 1, 0) != 1) {
			witness_end(witness);
			return;
		} else if (number) {
			counts[number]++;
		} else {
			return;
		}
	}
}

void witness_watch_command(const struct witness *witness)
{
	send_byte(witness->socket, WATCH_COMMAND);
}
