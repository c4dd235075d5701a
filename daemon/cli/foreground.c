/* The main loop of `record` and `attach`. */
#include "daemon/cli/foreground.h"

#include <glib-unix.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "agent/abi/crash.h"
#include "base/clock.h"
#include "base/signal_set.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "collectors/exit_watch.h"
#include "collectors/inject/injector.h"
#include "collectors/ptrace/stopper.h"
#include "daemon/cli/browser.h"
#include "daemon/cli/consent.h"
#include "daemon/cli/own_process.h"
#include "daemon/cli/progress.h"
#include "daemon/crash/crash_folder.h"
#include "daemon/recording/window_saver.h"
#include "daemon/snapshot/signal_names.h"

#define NAMING_POLL_US 50000
#define QUIT_PATIENCE (2 * SECOND)
#define NAMING_PATIENCE (2 * SECOND)
/* Time for a command to exit after Ctrl-C, before profd says that it is waiting. */
#define COMMAND_PATIENCE_MS 1000

struct foreground {
	struct recording_request *request;
	struct command *command;
	struct relay *relay;
	struct output *output;
	struct recording *recording;
	struct injector *injector;
	struct exit_watch *exits;
	struct progress progress;
	int signals;
	bool is_over;
	/* When a recording that SIGQUIT has ended stops waiting for its command's crash; or 0. */
	uint64_t quit_time;
	/* For SIGUSR1. */
	struct window_saver *saver;
	bool is_save_wanted, is_saving;
};

sigset_t foreground_ending_signals(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGQUIT);
	/* Under nohup, a hang-up is to end nothing. */
	struct sigaction hang_up;
	if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

int foreground_await_signals(bool awaits_saves)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigset_t awaited = foreground_ending_signals();
	if (awaits_saves)
		sigaddset(&awaited, SIGUSR1);
	sigset_t blocked = awaited;
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	return signalfd(-1, &awaited, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* True where one asks for the end. */
static bool take_signals(struct foreground *run)
{
	unsigned wishes = run->relay ? relay_take_wishes(run->relay) : 0;
	for (struct signalfd_siginfo info;
	     !run->relay && read(run->signals, &info, sizeof(info)) > 0;)
		wishes |= info.ssi_signo == SIGUSR1 ? WISH_TO_SAVE : WISH_TO_END;
	run->is_save_wanted |= wishes & WISH_TO_SAVE;
	if (wishes & WISH_TO_QUIT && run->request->options.crashes.folder && !run->quit_time) {
		run->quit_time = clock_now() + QUIT_PATIENCE;
		return false;
	}
	return wishes & WISH_TO_END;
}

/* As an editor or a prompt does. A message would land in the middle of what it has drawn. */
static bool command_has_screen(const struct foreground *run)
{
	if (!run->command || command_has_ended(run->command))
		return false;
	struct termios modes;
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return (foreground == getpgrp() || foreground == run->command->pid) &&
	       tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_lflag & ICANON);
}

static void on_saved(void *data, const GError *error)
{
	struct foreground *run = data;
	run->is_saving = false;
	progress_erase(&run->progress);
	if (error)
		message_print("%s", error->message);
	else
		message_print("wrote the last seconds to %s.", output_path(run->output));
}

static void save_if_wanted(struct foreground *run)
{
	if (!run->is_save_wanted || run->is_saving)
		return;
	run->is_save_wanted = false;
	if (!run->request->last) {
		progress_erase(&run->progress);
		message_print("SIGUSR1 writes the recording only with --last; it goes on.\n"
			      "End it with Ctrl-C or SIGTERM.");
		return;
	}
	g_clear_pointer(&run->saver, window_saver_free);
	run->is_saving = true;
	run->saver = window_saver_new(run->recording, run->request->options.window,
				      output_path(run->output), output_format(run->output),
				      on_saved, run);
}

static gboolean on_signal(int descriptor, GIOCondition condition, void *data)
{
	struct foreground *run = data;
	run->is_over |= take_signals(run);
	return G_SOURCE_CONTINUE;
}

static gboolean on_tick(void *data)
{
	struct foreground *run = data;
	recording_tick(run->recording);
	for (const char *note;
	     !command_has_screen(run) && (note = output_take_note(run->output));) {
		progress_erase(&run->progress);
		message_print("%s", note);
	}
	/* It would mix with the command's own lines. */
	if (!run->command)
		progress_show(&run->progress, output_progress(run->output));
	run->is_over |= !output_check(run->output, NULL);
	run->is_over |= run->quit_time && clock_now() >= run->quit_time;
	/* No timer of GLib's is longer than 49 days. */
	uint64_t duration = run->request->duration;
	run->is_over |= duration && clock_now() - run->progress.start_time >= duration;
	return G_SOURCE_CONTINUE;
}

static gboolean on_deadline(void *data)
{
	((struct foreground *)data)->is_over = true;
	return G_SOURCE_CONTINUE;
}

static void run_main_loop(struct foreground *run)
{
	uint64_t milliseconds = (run->request->duration + MILLISECOND - 1) / MILLISECOND;
	guint sources[] = {
		g_unix_fd_add(run->signals, G_IO_IN, on_signal, run),
		g_timeout_add(RECORDING_TICK_MS, on_tick, run),
		milliseconds && milliseconds <= G_MAXUINT
			? g_timeout_add(milliseconds, on_deadline, run)
			: 0,
	};
	run->progress.start_time = clock_now();
	while (!run->is_over && !exit_watch_is_over(run->exits) && !run->recording->is_over) {
		save_if_wanted(run);
		g_main_context_iteration(NULL, TRUE);
	}
	g_clear_pointer(&run->saver, window_saver_free);
	for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
		g_clear_handle_id(&sources[i], g_source_remove);
	progress_erase(&run->progress);
}

static void wait_for_names(struct foreground *run)
{
	uint64_t say_at = clock_now() + NAMING_PATIENCE;
	while (!recording_wait_for_names(run->recording, NAMING_POLL_US) && !take_signals(run)) {
		if (clock_now() < say_at)
			continue;
		message_print("still naming frames. Ctrl-C leaves the rest unnamed.");
		say_at = UINT64_MAX;
	}
}

/* A reader that has stopped reading must not make profd deaf to Ctrl-C. */
static gboolean finish_output(struct foreground *run, GError **error)
{
	take_signals(run);
	sigset_t ending = foreground_ending_signals();
	if (run->relay)
		relay_set_impatient(run->relay, true);
	else
		sigprocmask(SIG_UNBLOCK, &ending, NULL);
	gboolean is_written = output_finish(run->output, error);
	if (run->relay)
		relay_set_impatient(run->relay, false);
	else
		sigprocmask(SIG_BLOCK, &ending, NULL);
	return is_written;
}

/* True once it has ended; false after @milliseconds, unless that is -1. */
static bool wait_for_command(struct foreground *run, int milliseconds)
{
	uint64_t deadline =
		milliseconds < 0 ? UINT64_MAX : clock_now() + milliseconds * MILLISECOND;
	sigset_t child = signal_set_of(SIGCHLD);
	const struct timespec pause = clock_timespec(RECORDING_TICK_MS * MILLISECOND);
	while (!command_has_ended(run->command) && clock_now() < deadline) {
		stopper_release_latecomers(run->command->pid);
		sigtimedwait(&child, NULL, &pause);
	}
	return run->command->has_ended;
}

static const char *advise_on_crash(const struct recording_options *options, pid_t pid, int signal)
{
	if (!signal_dumps_core(signal))
		return "";
	if (!options->crashes.folder)
		return "\nFor a report of the crash, record it with --crash-dir DIR.";
	if (!agent_collector_has_met_crash_handler(options->events))
		return "\nThere is no crash report, since it did not load the agent. A static, "
		       "setuid, 32-bit or musl program cannot; link it dynamically, for 64-bit "
		       "glibc.";
	/* A hook may have taken it away. */
	if (!options->crashes.hook && !crash_folder_has_crash_of(options->crashes.folder, pid))
		return "\nThere is no crash report. No handler runs for a signal that is blocked, "
		       "or where a seccomp filter kills; read its core dump with `profd dump`.";
	return "";
}

static void see_command_out(struct foreground *run)
{
	const struct command *command = run->command;
	if (!wait_for_command(run, 0)) {
		message_print("the recording has ended; waiting for %s (pid %d) to exit.",
			      command->name, command->pid);
		wait_for_command(run, -1);
	}
	int signal = command->signal;
	if (signal && signal != SIGINT) {
		g_autofree char *name = signal_name(signal);
		message_print("%s was ended by %s (%s).%s", command->name, name,
			      g_strsignal(signal),
			      advise_on_crash(&run->request->options, command->pid, signal));
	}
}

static int finish(struct foreground *run)
{
	recording_stop(run->recording);
	/* The signal that has ended the command is not also one to cut the naming short. */
	if (run->relay && command_has_ended(run->command))
		take_signals(run);
	wait_for_names(run);
	recording_end(run->recording);
	g_autoptr(GError) breakage = NULL;
	recording_check(run->recording, &breakage);
	g_clear_pointer(&run->recording, recording_free);

	g_autoptr(GError) error = NULL;
	if (!finish_output(run, &error)) {
		int status = message_fail(error);
		if (run->command)
			see_command_out(run);
		return status;
	}
	/* The summary reads better after the command's last words. */
	while (run->command && !wait_for_command(run, COMMAND_PATIENCE_MS) &&
	       command_has_screen(run))
		continue;
	output_print_summary(run->output, stderr);
	int status = breakage ? message_fail(breakage) : EXIT_DONE;
	if (run->request->opens && !status)
		status = browser_show_output(output_path(run->output), output_format(run->output),
					     &run->request->source);
	if (run->command)
		see_command_out(run);
	return status;
}

static gboolean check_format(const struct foreground *run, GError **error)
{
	if (run->request->opens && !browser_check_output(output_format(run->output),
							 output_destination(run->output), error))
		return FALSE;
	if (!source_options_apply(&run->request->source, output_format(run->output),
				  run->request->opens, run->request->symbol_folders, error))
		return FALSE;
	const struct listening *listening = agent_collector_listening(run->request->options.events);
	return !g_str_equal(output_format(run->output)->name, "lcov") ||
	       event_set_has(&listening->selected, EVENT_coverage_count) ||
	       usage_fail(error, "the lcov format holds only coverage, which is off.\n"
				 "Record a Mono program with --coverage GLOB.");
}

struct recording *foreground_open_recording(struct recording_options *options,
					    struct stream_writer *stream, int signals,
					    GError **error)
{
	struct recording *recording = recording_open(options, stream, error);
	if (!recording && consent_to_stops(*error, signals)) {
		g_clear_error(error);
		options->collector = &ptrace_collector_type;
		recording = recording_open(options, stream, error);
	}
	if (recording && !own_process_check_room(error))
		g_clear_pointer(&recording, recording_free);
	if (!recording)
		g_prefix_error(error, "cannot sample %s: ", options->target);
	return recording;
}

static gboolean inject(struct foreground *run, GError **error)
{
	struct recording_options *options = &run->request->options;
	const struct scope *scope = &options->sampling.scope;
	run->injector = injector_new(scope, run->signals, error);
	if (!run->injector || !injector_load(run->injector, error))
		return FALSE;
	agent_collector_set_router(options->events, injector_route, run->injector);
	g_autoptr(GArray) all = scope_list_processes(scope);
	if (all->len > scope->pid_count)
		message_print("--inject leaves out existing children, such as pid %d.\n"
			      "For their events, give their pids too.",
			      g_array_index(all, pid_t, scope->pid_count));
	return TRUE;
}

static gboolean start(struct foreground *run, GError **error)
{
	struct recording_options *options = &run->request->options;
	const struct crash_options *crashes = &options->crashes;
	if (crashes->folder && !crash_options_check(crashes, error))
		return FALSE;
	if (run->request->injects && !inject(run, error))
		return FALSE;
	uint64_t last = run->request->last;
	if (last || (crashes->folder && !crashes->is_private))
		options->window =
			output_keep_window(run->output, last ?: DEFAULT_FLIGHT_SPAN, last);
	struct output_options asked = { .includes_arguments = run->request->includes_arguments,
					.keeps_all_events = run->request->is_lossless,
					.view = run->request->view,
					.finder = run->request->source.finder };
	output_set_options(run->output, asked);
	run->recording =
		foreground_open_recording(options, output_stream(run->output), run->signals, error);
	if (!run->recording)
		return FALSE;
	g_autofree char *how = recording_describe(run->recording);
	message_print("sampling %s: %s", options->target, how);
	if (crashes->folder && !run->command &&
	    !agent_collector_has_met_crash_handler(options->events))
		message_print(
			"no target has a crash handler yet, so a crash would leave no report.\n"
			"Add --inject; or start the program with " ABI_CRASH_HANDLER_VARIABLE
			"=1, and with "
			"LD_PRELOAD=libprofd-preload.so unless it has the agent.");
	unsigned tasks = run->command ? command_make_up_for_own_tasks(run->command) : 0;
	if (tasks)
		message_print("%s can start %u tasks fewer than alone, since profd's own count "
			      "toward `ulimit -u`.\nLower only the soft limit: `ulimit -Su`.",
			      run->command->name, tasks);
	if (run->command && !command_release(run->command, error))
		return FALSE;
	if (run->command)
		inherited_files_close_standard(output_path(run->output));
	recording_begin(run->recording);
	return TRUE;
}

int foreground_record(struct recording_request *request, struct output *output,
		      struct command *command, struct relay *relay)
{
	int signals = relay ? relay_descriptor(relay) : foreground_await_signals(true);
	g_autoptr(GError) error = NULL;
	g_autoptr(exit_watch) exits = exit_watch_new(&request->options.sampling.scope);
	struct foreground run = {
		.request = request,
		.command = command,
		.relay = relay,
		.output = output,
		.exits = exits,
		.signals = signals,
	};
	int status;
	if (check_format(&run, &error) && start(&run, &error)) {
		run_main_loop(&run);
		status = finish(&run);
	} else if (command && command_has_ended(command) && command->signal) {
		/* As by Ctrl-C, before it could start. */
		status = EXIT_DONE;
	} else {
		status = message_fail(error);
	}
	g_clear_pointer(&run.recording, recording_free);
	g_clear_pointer(&run.injector, injector_free);
	if (!relay)
		close(signals);
	return status;
}
