/* fork(), a wait at a gate, and exec. */
#include "daemon/recording/command.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/descriptor.h"
#include "base/signal_set.h"
#include "stacks/target/procfs.h"

void inherited_state_take(struct inherited_state *state)
{
	sigprocmask(SIG_BLOCK, NULL, &state->blocked);
	sigemptyset(&state->ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&state->ignored, number);
	}
	getrlimit(RLIMIT_NOFILE, &state->files);
	for (size_t i = 0; i < G_N_ELEMENTS(state->timers); i++)
		setitimer((int)i, &(struct itimerval){ 0 }, &state->timers[i]);
}

/* The signals come first, so that the held child takes one as the command would. */
static G_NORETURN void run_child(int gate, char **words, char **environment,
				 const struct inherited_state *inherited,
				 const struct account *user, bool leaves_stdout_alone)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&inherited->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	sigprocmask(SIG_SETMASK, &inherited->blocked, NULL);
	char go;
	if (read(gate, &go, 1) == 1) {
		if (leaves_stdout_alone)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		setrlimit(RLIMIT_NOFILE, &inherited->files);
		for (size_t i = 0; i < G_N_ELEMENTS(inherited->timers); i++)
			setitimer((int)i, &inherited->timers[i], NULL);
		if (!user || account_become(user))
			execvpe(words[0], words, environment);
		int failure = errno;
		send(gate, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(EXIT_FAILURE);
}

static gboolean refuse(const char *name, int failure, GError **error)
{
	const char *cure = "Check that it runs by itself.";
	if (failure == ENOENT)
		cure = strchr(name, ' ')   ? "Give the program and its arguments as separate words."
		       : strchr(name, '/') ? "Check the path, and a script's first line."
					   : "Check the name, or give its path, as in ./program.";
	else if (failure == EACCES)
		cure = "Give a program, and make it executable with chmod +x.";
	else if (failure == EAGAIN)
		cure = "Raise `ulimit -u`, or the cgroup's limit on tasks.";
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(failure), "cannot run %s: %s.\n%s",
		    name, g_strerror(failure), cure);
	return FALSE;
}

struct command *command_prepare(char **words, char **environment,
				const struct inherited_state *inherited, const struct account *user,
				bool leaves_stdout_alone, GError **error)
{
	/* The common mistake is told before anything is set up; the exec finds the others. */
	g_autofree char *path = g_find_program_in_path(words[0]);
	if (!path) {
		bool is_there = strchr(words[0], '/') && access(words[0], F_OK) == 0;
		refuse(words[0], is_there ? EACCES : ENOENT, error);
		return NULL;
	}
	int gate[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0 ? fork() : -1;
	if (pid < 0) {
		refuse(words[0], errno, error);
		return NULL;
	}
	close(gate[pid == 0 ? 0 : 1]);
	if (pid == 0)
		run_child(gate[1], words, environment, inherited, user, leaves_stdout_alone);

	struct command *command = g_new(struct command, 1);
	*command = (struct command){ .pid = pid, .name = words[0], .gate = gate[0] };
	return command;
}

unsigned command_make_up_for_own_tasks(const struct command *command)
{
	struct rlimit tasks;
	if (getuid() == 0 || prlimit(command->pid, RLIMIT_NPROC, NULL, &tasks) != 0)
		return 0;
	g_autoptr(GArray) own = procfs_list_threads(getpid());
	for (guint i = 0, threads = own->len; i < threads; i++)
		procfs_list_children(getpid(), g_array_index(own, pid_t, i), own);
	/* The command is among those, and the thread that writes the output is yet to start. */
	rlim_t added = MIN(own->len, tasks.rlim_max - tasks.rlim_cur), lacking = own->len - added;
	tasks.rlim_cur += added;
	prlimit(command->pid, RLIMIT_NPROC, &tasks, NULL);
	setrlimit(RLIMIT_NPROC, &(struct rlimit){ tasks.rlim_max, tasks.rlim_max });
	return lacking * 100 >= tasks.rlim_max ? (unsigned)lacking : 0;
}

gboolean command_release(struct command *command, GError **error)
{
	int failure;
	ssize_t size = send(command->gate, "", 1, MSG_NOSIGNAL);
	if (size > 0)
		size = read(command->gate, &failure, sizeof(failure));
	if (size != 0)
		return refuse(command->name, size > 0 ? failure : EINTR, error);
	descriptor_close(&command->gate);
	return TRUE;
}

static void note_end(struct command *command, int flags)
{
	siginfo_t news = { 0 };
	/* A stop that the ptrace collector is waiting for is reported too. */
	if (TEMP_FAILURE_RETRY(waitid(P_PID, command->pid, &news, WEXITED | flags)) != 0 ||
	    !news.si_pid || news.si_code == CLD_TRAPPED)
		return;
	command->has_ended = true;
	command->signal = news.si_code == CLD_EXITED ? 0 : news.si_status;
	command->status = news.si_status + (command->signal ? EXIT_STATUS_FOR_SIGNALS : 0);
}

bool command_has_ended(struct command *command)
{
	if (!command->has_ended)
		note_end(command, WNOHANG | WNOWAIT);
	return command->has_ended;
}

void command_reap(struct command *command)
{
	if (command->gate >= 0) {
		close(command->gate);
		kill(command->pid, SIGCONT);
	}
	note_end(command, 0);
}

void die_of_signal(int signal)
{
	prctl(PR_SET_DUMPABLE, 0);
	sigaction(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	sigset_t one = signal_set_of(signal);
	pthread_sigmask(SIG_UNBLOCK, &one, NULL);
	raise(signal);
}
