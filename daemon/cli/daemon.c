/* profd daemon: runs the service. And profd worker, which only that starts. */
#include <syslog.h>

#include "base/text/messages.h"
#include "base/text/printable.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/control/client.h"
#include "daemon/service/supervisor/service.h"
#include "daemon/service/worker/worker.h"

/* The journal makes an entry of each line, and reads its priority from the line's start. */
static void log_message(const char *domain, GLogLevelFlags level, const char *text, void *data)
{
	if (level & (G_LOG_LEVEL_INFO | G_LOG_LEVEL_DEBUG))
		return;
	if (!g_log_writer_is_journald(fileno(stderr))) {
		message_print("%s", text);
		return;
	}
	g_autofree char *line = g_strdelimit(g_strdup(text), "\n", ' ');
	g_autofree char *printable = printable_new(line);
	fprintf(stderr, "<%d>%s\n", level & G_LOG_LEVEL_MESSAGE ? LOG_INFO : LOG_WARNING,
		printable);
}

static int print_config(const struct service_options *options)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(config) config = service_read_config(options, &error);
	if (!config)
		return message_fail(error);
	config_print(config, stdout);
	return message_finish_output("configuration");
}

int command_daemon(int argc, char **argv)
{
	g_autofree char *socket = NULL, *state_folder = NULL, *config = NULL, *users = NULL;
	gboolean only_checks = FALSE;
	const GOptionEntry entries[] = {
		{ "config", 0, 0, G_OPTION_ARG_FILENAME, &config,
		  "The settings (default: " PROFD_CONFIG ")", "FILE" },
		{ "check", 0, 0, G_OPTION_ARG_NONE, &only_checks,
		  "Only read the settings, and print all of them", NULL },
		SOCKET_OPTION(&socket),
		{ "state-dir", 0, 0, G_OPTION_ARG_FILENAME, &state_folder,
		  "Where history, crash reports and the token lie (default: " DEFAULT_STATE_FOLDER
		  ")",
		  "DIR" },
		{ "users", 0, 0, G_OPTION_ARG_FILENAME, &users,
		  "Who may profile their own processes: the profd group (default), or anyone",
		  "group|all" },
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	if (!options_parse_alone("Run the service in the foreground. SIGHUP reloads its settings.",
				 entries, argv, &error))
		return message_fail(error);
	struct service_options options = { client_socket_path(socket),
					   state_folder ?: DEFAULT_STATE_FOLDER, config, users };
	if (only_checks)
		return print_config(&options);
	g_log_set_default_handler(log_message, NULL);
	return service_run(&options, &error) ? EXIT_DONE : (int)message_fail(error);
}

int command_worker(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	return worker_run(&error) ? EXIT_DONE : (int)message_fail(error);
}
