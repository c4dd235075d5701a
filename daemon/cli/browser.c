/* Starts $BROWSER or xdg-open, under sudo as the user who ran that and in their desktop session. */
#include "daemon/cli/browser.h"

#include <signal.h>
#include <unistd.h>

#include "analysis/viewer/page.h"
#include "base/account.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/commands.h"
#include "stacks/target/procfs.h"

/* Of the user's variables that sudo drops or changes, those that a browser needs. */
#define SESSION_VARIABLES \
	"^(BROWSER|(WAYLAND_)?DISPLAY|XAUTHORITY|DBUS_SESSION_BUS_ADDRESS|XDG_\\w+|PATH|LANG)="
#define MOST_ANCESTORS 64

struct destination *browser_create_page(GError **error)
{
	g_autofree char *stem = g_strdup_printf("%s/profd-%08x", g_get_tmp_dir(), g_random_int());
	return destination_create(stem, ".html", error);
}

gboolean browser_check_output(const struct format *format, const struct destination *destination,
			      GError **error)
{
	if (format->write && format->write != page_write)
		return usage_fail(error,
				  "--open shows a page, and the output is in the %s format.\n"
				  "End the name of -o in .html, or leave out -o and -f.",
				  format->name);
	return destination_is_file(destination) ||
	       usage_fail(error,
			  "--open needs a file, and %s is none.\n"
			  "Give -o the name of a file, or leave it out.",
			  destination_name(destination));
}

/* The nearest ancestor without sudo's variables is sudo itself, or what ran it. */
static char **environment_before_sudo(void)
{
	pid_t pid = getppid();
	struct task_status status;
	for (int i = 0; i < MOST_ANCESTORS && procfs_status(pid, pid, &status); i++) {
		g_auto(GStrv) environment = procfs_environment(pid);
		if (!g_environ_getenv(environment, "SUDO_UID"))
			return g_steal_pointer(&environment);
		pid = status.parent;
	}
	return NULL;
}

static char **session_environment(const struct account *user)
{
	char **environment = g_get_environ();
	if (!user)
		return environment;
	g_auto(GStrv) earlier = environment_before_sudo();
	for (char **entry = earlier; entry && *entry; entry++) {
		if (!g_regex_match_simple(SESSION_VARIABLES, *entry, G_REGEX_RAW, 0))
			continue;
		g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
		bool is_kept =
			g_environ_getenv(environment, parts[0]) && !g_str_equal(parts[0], "PATH");
		environment = g_environ_setenv(environment, parts[0], parts[1], !is_kept);
	}
	return account_adapt_environment(user, environment);
}

/* The browser outlives profd, and must not end with a Ctrl-C that is meant for a command. */
static void prepare_child(void *user)
{
	setsid();
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (user && !account_become(user))
		_exit(EXIT_FAILED);
}

/* In @command, %s stands for the address; without it, the address comes last. */
static gboolean start_browser(const char *command, const char *address, char **environment,
			      struct account *user, GError **error)
{
	g_auto(GStrv) typed = NULL;
	if (!g_shell_parse_argv(command, NULL, &typed, error))
		return FALSE;
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	guint places = 0;
	for (char **word = typed; *word; word++) {
		g_autoptr(GString) text = g_string_new(*word);
		places += g_string_replace(text, "%s", address, 0);
		g_strv_builder_add(builder, text->str);
	}
	if (!places)
		g_strv_builder_add(builder, address);
	g_auto(GStrv) words = g_strv_builder_end(builder);
	return g_spawn_async(NULL, words, environment,
			     G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_STDOUT_TO_DEV_NULL |
				     G_SPAWN_STDERR_TO_DEV_NULL,
			     prepare_child, user, NULL, error);
}

static const char *value_of(char **environment, const char *name)
{
	const char *value = g_environ_getenv(environment, name);
	return value && *value ? value : NULL;
}

void browser_show(const char *path)
{
	g_autoptr(account) user = account_of_sudo_user();
	g_auto(GStrv) environment = session_environment(user);
	const char *chosen = value_of(environment, "BROWSER");
	if (!chosen && !value_of(environment, "DISPLAY") &&
	    !value_of(environment, "WAYLAND_DISPLAY")) {
		message_print("there is no desktop here to show %s on.\n"
			      "Copy that file to a machine with a browser, or set BROWSER.",
			      path);
		return;
	}
	g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
	g_autofree char *address = g_filename_to_uri(whole_path, NULL, NULL);
	g_auto(GStrv) commands = g_strsplit(chosen ?: "xdg-open", ":", -1);
	g_autoptr(GError) error = NULL;
	char **command = commands;
	do {
		g_clear_error(&error);
		if (start_browser(*command, address, environment, user, &error)) {
			message_print("opening %s in the browser.", path);
			return;
		}
	} while (*++command);
	message_print("cannot start a browser: %s.\nOpen %s yourself, or set BROWSER.",
		      error->message, path);
}

gboolean browser_show_profile(const struct profile *profile, bool includes_arguments,
			      struct code_finder *finder, GError **error)
{
	g_autoptr(destination) page = browser_create_page(error);
	if (!page)
		return FALSE;
	struct format format = *format_choose("html", NULL, NULL, NULL);
	format.includes_arguments = includes_arguments;
	format.finder = finder;
	g_autoptr(encoder) encoder = format_new_encoder(&format, page);
	if (!format_write(&format, profile, encoder, error) || !encoder_finish(encoder, error))
		return FALSE;
	browser_show(destination_name(page));
	return TRUE;
}

static void add_folders(GStrvBuilder *builder, const char *option, char **folders)
{
	for (; folders && *folders; folders++)
		g_strv_builder_add_many(builder, option, *folders, NULL);
}

int browser_show_output(const char *path, const struct format *format,
			const struct source_options *source)
{
	if (format->write) {
		if (source->finder && !source->is_included)
			message_print("%s holds source text, because of --open.", path);
		browser_show(path);
		return EXIT_DONE;
	}
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_strv_builder_add_many(builder, "export", "--open", "--frames",
				frame_view_name(format->frames.view), NULL);
	if (format->includes_arguments)
		g_strv_builder_add(builder, "--include-args");
	add_folders(builder, "--source", source->folders);
	add_folders(builder, "--symbols", source->symbol_folders);
	g_strv_builder_add_many(builder, "--", path, NULL);
	g_auto(GStrv) words = g_strv_builder_end(builder);
	return command_export((int)g_strv_length(words), words);
}
