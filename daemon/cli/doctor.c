/* profd doctor: says what works here, what does not, and what mends it. */
#include "daemon/doctor/doctor.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text/messages.h"
#include "base/text/values.h"
#include "collectors/bpf/bpf_collector.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/cli/own_process.h"
#include "daemon/cli/process_names.h"

static bool check_collectors_on_child(void)
{
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
		_exit(EXIT_DONE);
	}
	if (child < 0) {
		finding_print(
			VERDICT_FAILED, "target",
			"profd cannot start a process to try the collectors on.\nGive a pid.");
		return false;
	}
	bool works = doctor_check_collectors(child);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return works;
}

static bool check_process(pid_t pid, char **symbol_folders, bool is_served)
{
	if (!doctor_check_access(pid))
		return false;
	const struct collector_type *collector = doctor_check_collectors(pid);
	doctor_check_files(pid, (const char *const *)symbol_folders,
			   is_served ? &bpf_collector_type : collector);
	return collector || is_served;
}

int command_doctor(int argc, char **argv)
{
	g_auto(GStrv) folders = NULL;
	g_auto(GStrv) listed = NULL;
	const GOptionEntry entries[] = {
		PID_OPTION(&listed),
		{ "symbols", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &folders,
		  "Also look for debug files here", "DIR" },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("[PID|NAME]");
	g_option_context_set_summary(context, "Say what works on this machine, or on one process, "
					      "and what mends the rest.");
	g_option_context_add_main_entries(context, entries, NULL);
	g_autoptr(GError) error = NULL;
	if (!own_process_prepare(NULL, &error))
		return message_fail(error);
	g_auto(GStrv) words = options_parse(context, entries, argv, &error);
	g_autoptr(GArray) pids =
		words ? process_names_resolve(words + 1, listed, false, &error) : NULL;
	if (!pids || !value_check_folders("--symbols", folders, &error))
		return message_fail(error);
	if (pids->len > 1) {
		message_print("doctor looks at one process at a time.\nGive one pid, or none.");
		return EXIT_WRONG_USAGE;
	}

	doctor_check_machine();
	doctor_check_events();
	bool is_served = doctor_check_service();
	bool works = pids->len ? check_process(g_array_index(pids, pid_t, 0), folders, is_served)
			       : check_collectors_on_child() || is_served;
	int status = message_finish_output("findings");
	return works ? status : EXIT_FAILED;
}
