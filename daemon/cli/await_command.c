/* profd await-command: what a `record` that has failed becomes. Were it to exit, its command would
 * lose the terminal, and whoever waits for the command would go on too early. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/text/messages.h"
#include "collectors/ptrace/stopper.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/relay.h"
#include "daemon/recording/command.h"

static bool parse_id(const char *text, int *id)
{
	guint64 number = 0;
	bool is_valid = g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &number, NULL);
	*id = (int)number;
	return is_valid;
}

static bool is_child(pid_t pid)
{
	return waitid(P_PID, pid, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT) == 0;
}

int command_await_command(int argc, char **argv)
{
	struct command command = { .gate = -1 };
	struct witness witness;
	if (argc != 4 || !parse_id(argv[1], &command.pid) || !parse_id(argv[2], &witness.pid) ||
	    !parse_id(argv[3], &witness.socket) || !is_child(command.pid)) {
		message_print("only profd runs this command.\nUse `profd record -- COMMAND`.");
		return EXIT_WRONG_USAGE;
	}
	prctl(PR_SET_NAME, "profd");
	if (fcntl(witness.socket, F_GETFD) < 0)
		witness.socket = -1;
	sigset_t none;
	sigemptyset(&none);
	struct relay *relay = relay_new(command.pid, witness, &none, false);
	while (!command_has_ended(&command)) {
		stopper_release_latecomers(command.pid);
		relay_step(relay);
	}
	relay_free(relay);
	command_reap(&command);
	if (command.signal == SIGINT)
		die_of_signal(SIGINT);
	return EXIT_FAILED;
}
