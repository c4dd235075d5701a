/* One question on the terminal, and one line of answer. */
#include "daemon/cli/consent.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text/messages.h"
#include "collectors/collector.h"

static bool may_ask(void)
{
	return tcgetpgrp(STDIN_FILENO) == getpgrp() && isatty(STDERR_FILENO);
}

/* Byte by byte, since what follows the line is the command's input. */
static bool read_yes(int interruption)
{
	g_autoptr(GString) answer = g_string_new(NULL);
	struct pollfd sources[] = { { STDIN_FILENO, POLLIN, 0 }, { interruption, POLLIN, 0 } };
	for (char key = 0; key != '\n' && key != '\r'; g_string_append_c(answer, key)) {
		if (TEMP_FAILURE_RETRY(poll(sources, G_N_ELEMENTS(sources), -1)) < 0 ||
		    sources[1].revents || read(STDIN_FILENO, &key, 1) != 1) {
			fputc('\n', stderr);
			return false;
		}
	}
	const char *word = g_strstrip(answer->str);
	return g_ascii_strcasecmp(word, "y") == 0 || g_ascii_strcasecmp(word, "yes") == 0;
}

bool consent_to_stops(const GError *refusal, int interruption)
{
	if (!collector_error_asks_for_stops(refusal) || !may_ask())
		return false;
	message_print("without more rights, profd can read a running thread only by stopping it.\n"
		      "A stop can cut a long read or write short, and some programs then lose "
		      "data.");
	fputs("       Stop threads all the same? [y/N] ", stderr);
	return read_yes(interruption);
}
