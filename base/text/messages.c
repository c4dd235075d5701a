/* Prints messages, each in one write so that a target's own output does not split it. */
#include "base/text/messages.h"

#include <errno.h>
#include <stdio.h>

#include "base/text/printable.h"

void message_print(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
	g_autoptr(GString) message = g_string_new(NULL);
	for (char **line = lines; *line; line++) {
		g_string_append(message, line == lines ? "profd: " : "       ");
		printable_append(message, *line);
		g_string_append_c(message, '\n');
	}
	fputs(message->str, stderr);
}

enum exit_status message_finish_output(const char *what)
{
	if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
		return EXIT_DONE;
	message_print("cannot write the %s: %s.\nSend standard output somewhere else.", what,
		      g_strerror(errno));
	return EXIT_FAILED;
}

enum exit_status message_fail(const GError *error)
{
	message_print("%s", error->message);
	return error->domain == G_OPTION_ERROR ? EXIT_WRONG_USAGE : EXIT_FAILED;
}

enum exit_status message_fail_unless_unread(const GError *error)
{
	return g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_PIPE) ? EXIT_DONE
								       : message_fail(error);
}
