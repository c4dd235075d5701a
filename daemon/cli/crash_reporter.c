/* profd crash-reporter: writes one crash report. A recording runs it, or the agent in the crashed
 * process; agents outlive profd upgrades, so what they pass must keep working. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/abi/layout.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/crash_request.h"
#include "daemon/cli/options.h"
#include "daemon/crash/crash_folder.h"
#include "daemon/crash/reporter.h"
#include "daemon/crash/reporter_process.h"

/* It inherits the state of a crashed program, in which anything may be blocked or closed. */
static void prepare_process(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
	fcntl(ABI_CRASH_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
	fcntl(REPORTER_SOCKET, F_SETFD, FD_CLOEXEC);
	prctl(PR_SET_NAME, "profd");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	suspension_limit_holder();
}

static gboolean parse_operands(char **words, struct report_task *task, GError **error)
{
	guint64 pid, address = 0;
	if (!words[0] || !g_ascii_string_to_unsigned(words[0], 10, 1, G_MAXINT, &pid, NULL) ||
	    (words[1] &&
	     !g_ascii_string_to_unsigned(words[1], 10, 1, G_MAXINT64, &address, NULL)) ||
	    !task->options->folder)
		return usage_fail(error, "only profd and its agent run this command.\n"
					 "Turn crash reports on with --crash-dir, as in "
					 "`profd record --crash-dir crashes -- COMMAND`.");
	task->pid = (pid_t)pid;
	task->agent_memory = address ? -1 : ABI_CRASH_DESCRIPTOR;
	task->source =
		(struct crash_source){ ABI_CRASH_DESCRIPTOR, offsetof(struct abi_control, crash) };
	if (!address)
		return TRUE;
	g_autofree char *path =
		g_strdup_printf("/proc/%d/task/%d/mem", task->pid, procfs_live_thread(task->pid));
	task->source = (struct crash_source){ open(path, O_RDWR | O_CLOEXEC), address };
	return task->source.fd >= 0 ||
	       file_fail(g_file_error_from_errno(errno), error,
			 "pid %d crashed, and its memory cannot be read: %s.\n"
			 "Let it stay dumpable, or record it as root with --crash-dir.",
			 task->pid, g_strerror(errno));
}

static void tell(const char *text)
{
	message_print("%s", text);
}

int command_crash_reporter(int argc, char **argv)
{
	prepare_process();
	gboolean is_from_agent = FALSE, no_inline = FALSE;
	g_autofree char *stem = NULL;
	g_auto(GStrv) folders = NULL;
	const GOptionEntry entries[] = {
		{ "from-agent", 0, 0, G_OPTION_ARG_NONE, &is_from_agent,
		  "Take the options from PROFD_CRASH_ variables", NULL },
		{ "stem", 0, 0, G_OPTION_ARG_FILENAME, &stem, "The report's name", "NAME" },
		{ "symbols", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &folders,
		  "One more place to find debug files", "DIR" },
		{ "no-inline", 0, 0, G_OPTION_ARG_NONE, &no_inline, "Leave out inlined frames",
		  NULL },
		{ 0 },
	};
	g_auto(typed_crash_options) typed = { 0 };
	g_autofree GOptionEntry *crash_entries = crash_entries_new(&typed);
	g_autoptr(GOptionContext) context = g_option_context_new("PID [ADDRESS]");
	g_option_context_set_summary(context, "Write one crash report. profd runs this itself.");
	g_option_context_add_main_entries(context, entries, NULL);
	g_option_context_add_main_entries(context, crash_entries, NULL);
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) words = options_parse(context, entries, argv, &error);
	if (!words)
		return message_fail(error);
	if (is_from_agent) {
		typed_crash_options_clear(&typed);
		typed_crash_options_read_environment(&typed);
	}

	/* A slip in a setting must not cost the report. */
	struct crash_options options;
	if (!crash_options_parse(&typed, &options, &error))
		message_print("%s", error->message);
	g_clear_error(&error);
	struct report_task task = {
		.options = &options,
		.naming = &(struct naming_options){ .symbol_folders = (const char *const *)folders,
						    .leave_out_inlined = no_inline },
		.flight_notice = is_from_agent ? -1 : REPORTER_SOCKET,
		.tell = tell,
	};
	if (!parse_operands(words + 1, &task, &error))
		return message_fail(error);
	task.stem = stem ?: (stem = crash_stem_new(task.pid));
	reporter_run(&task);
}
