/* Three tables: options to ignore, options to explain, and commands to explain. */
#include "daemon/cli/foreign_options.h"

#include <stdbool.h>
#include <string.h>

/* Lists of words have a space on each side of each word. */
#define RECORDERS " record attach "
#define SAMPLERS RECORDERS "top "
#define READERS " report export diff annotate "

static const struct {
	const char *commands, *long_name;
	char short_name;
	bool has_value;
} ignored[] = {
	/* Stacks are always whole. GOption needs a long name, which perf's -g lacks. */
	{ SAMPLERS, "whole-stacks", 'g', false },
	{ SAMPLERS, "call-graph", 0, true },
	{ RECORDERS, "save-only", 0, false },
	{ RECORDERS, "no-open", 0, false },
	{ READERS "top ", "stdio", 0, false },
	/* Both columns are always there. */
	{ " report top ", "children", 0, false },
	{ " report top ", "no-children", 0, false },
};

static const struct {
	const char *commands, *options, *cure;
} explained[] = {
	{ SAMPLERS, " -r --rate --freq -c --count ",
	  "Give the samples a second with -F, as in -F 99." },
	{ SAMPLERS, " -t --tid ",
	  "Give the process with -p, then pick the thread with `profd report --thread TID`." },
	{ SAMPLERS, " -C --cpu --all-cpus ",
	  "Sample all CPUs with -a, or some processes with -p." },
	{ SAMPLERS, " -G ", "Give the cgroup with --cgroup PATH." },
	{ RECORDERS, " -u --uid ",
	  "To run a command as a user, give `profd record --user NAME`. For that user's running "
	  "processes, give -p \"$(pgrep -u NAME)\"." },
	{ RECORDERS, " --off-cpu ", "To see the time off the CPU too, give --mode wall." },
	{ RECORDERS, " -m --mmap-pages -z --compression-level -k --clockid -s --stat ",
	  "Leave it out: profd needs no such setting." },
	{ " report ", " -g --call-graph -G --inverted ",
	  "For the call tree give --callees '*', and for what calls a function --callers NAME." },
	{ " report ", " -s ",
	  "Rank with --sort self or total. Modules and threads have their own tables." },
	{ " report ", " --tui --gtk ", "To browse the profile, give --open." },
	{ " report ", " -o --output ", "Write a file with `profd export -o OUT`, or with >." },
	{ READERS, " -t --tid ", "Pick threads with --thread." },
	{ READERS, " -p ", "Pick processes with --pid." },
	{ READERS, " --time ", "Pick a part with --from and --to." },
	{ " diff ", " -i --input ", "Name the two files, as in `profd diff old.profd new.profd`." },
};

static const struct {
	const char *commands, *cure;
} explained_commands[] = {
	{ " script ", "For stacks as text, run `profd export -f folded`." },
	{ " load import view open flamegraph ",
	  "For the flame graph, run `profd report --open FILE`." },
	{ " stat ", "For counts with their stacks, run `profd record -e EVENT -- COMMAND`." },
	{ " list ", "`profd events` lists what -e takes." },
	{ " setup ", "`profd doctor` says what this machine needs." },
};

static bool is_listed(const char *list, const char *word)
{
	g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);
	return strstr(list, spaced);
}

/* The program's name is "profd COMMAND". */
static bool is_running(const char *commands)
{
	const char *space = strchr(g_get_prgname() ?: "", ' ');
	return space && is_listed(commands, space + 1);
}

static gboolean ignore(const char *option, const char *value, void *data, GError **error)
{
	return TRUE;
}

void foreign_options_append(GArray *entries)
{
	for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++) {
		GOptionEntry entry = {
			.long_name = ignored[i].long_name,
			.short_name = ignored[i].short_name,
			.flags = G_OPTION_FLAG_HIDDEN |
				 (ignored[i].has_value ? 0 : G_OPTION_FLAG_NO_ARG),
			.arg = G_OPTION_ARG_CALLBACK,
			.arg_data = ignore,
		};
		if (is_running(ignored[i].commands))
			g_array_append_val(entries, entry);
	}
}

const char *foreign_option_cure(const char *option)
{
	/* Without the value in --tid=5 or -t5. */
	g_autofree char *name =
		g_strndup(option, g_str_has_prefix(option, "--") ? strcspn(option, "=") : 2);
	for (size_t i = 0; i < G_N_ELEMENTS(explained); i++)
		if (is_running(explained[i].commands) && is_listed(explained[i].options, name))
			return explained[i].cure;
	return NULL;
}

const char *foreign_command_cure(const char *command)
{
	for (size_t i = 0; i < G_N_ELEMENTS(explained_commands); i++)
		if (is_listed(explained_commands[i].commands, command))
			return explained_commands[i].cure;
	return NULL;
}
