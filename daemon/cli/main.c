/* Finds the command that was asked for, and runs it. */
#include <locale.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "agent/abi/crash.h"
#include "base/text/fatal.h"
#include "base/text/messages.h"
#include "base/text/typos.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/foreign_options.h"

#define SMALLEST_MAPPED_BLOCK (128 << 10)

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	/* NULL for one that only profd itself runs. */
	const char *purpose;
} commands[] = {
	{ "record", command_record, "Start a command and profile it" },
	{ AWAIT_COMMAND, command_await_command, NULL },
	{ "attach", command_attach, "Profile processes that are running" },
	{ "top", command_top, "Show the hottest functions of a process, live" },
	{ "dump", command_dump, "Show the stack of every thread of a process or a core file" },
	{ "report", command_report, "Show where a recording's time went" },
	{ "annotate", command_annotate, "Show the hot lines and instructions of a function" },
	{ "export", command_export, "Convert a recording for another tool" },
	{ "diff", command_diff, "Show what got slower between two recordings" },
	{ "events", command_events, "List what -e takes on this machine" },
	{ "daemon", command_daemon, "Run the service" },
	{ "status", command_status, "Show what the service is doing" },
	{ "query", command_query, "Cut a recording out of the service's history" },
	{ "worker", command_worker, NULL },
	{ "crashes", command_crashes, "List crash reports by bug, or print one" },
	{ ABI_CRASH_COMMAND, command_crash_reporter, NULL },
	{ "doctor", command_doctor, "Say what works here, and what mends the rest" },
};

static void print_usage(FILE *to)
{
	fputs("profd is a sampling profiler that needs no preparation of its target.\n\n"
	      "Usage:\n  profd COMMAND [OPTION...]\n\nCommands:\n",
	      to);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (commands[i].purpose)
			fprintf(to, "  %-9s %s\n", commands[i].name, commands[i].purpose);
	fputs("\n`profd help COMMAND` lists a command's options; `profd --version` prints the "
	      "version.\n",
	      to);
}

static int refuse_command(const char *typed)
{
	g_autofree char *lower = g_ascii_strdown(typed, -1);
	const char *cure = foreign_command_cure(lower);
	for (int typos = 0; !cure && typos <= MAX_TYPOS; typos++) {
		for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
			if (!commands[i].purpose ||
			    !is_within_typos(lower, commands[i].name, typos))
				continue;
			message_print("there is no command \"%s\".\nDid you mean `profd %s`?",
				      typed, commands[i].name);
			return EXIT_WRONG_USAGE;
		}
	}
	message_print("there is no command \"%s\".\n%s", typed,
		      cure ?: "Run `profd --help` for the list.");
	return EXIT_WRONG_USAGE;
}

static int run_command(int argc, char **argv)
{
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (strcmp(argv[0], commands[i].name) != 0)
			continue;
		g_autofree char *name = g_strconcat("profd ", argv[0], NULL);
		g_set_prgname(name);
		int status = commands[i].run(argc, argv);
		fatal_stop_catching();
		return status;
	}
	return refuse_command(argv[0]);
}

static bool asks_for_help(const char *word)
{
	return g_strv_contains((const char *[]){ "help", "--help", "-h", NULL }, word);
}

int main(int argc, char **argv)
{
	/* Only the character set: numbers and system messages read the same everywhere. */
	setlocale(LC_CTYPE, "");
	/* Left to itself glibc raises this at each large free, and then keeps what tables outgrow.
	 */
	mallopt(M_MMAP_THRESHOLD, SMALLEST_MAPPED_BLOCK);

	if (argc < 2) {
		print_usage(stderr);
		return EXIT_WRONG_USAGE;
	}
	if (g_strv_contains((const char *[]){ "version", "--version", "-V", NULL }, argv[1])) {
		puts("profd " PROFD_VERSION);
		return EXIT_DONE;
	}
	if (!asks_for_help(argv[1]))
		return run_command(argc - 1, argv + 1);
	if (argc > 2 && !asks_for_help(argv[2]))
		return run_command(2, (char *[]){ argv[2], "--help", NULL });
	print_usage(stdout);
	return EXIT_DONE;
}
