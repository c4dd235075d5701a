/* Prints the doctor's findings in columns. */
#include "base/text/printable.h"
#include "daemon/doctor/doctor.h"

#include <stdio.h>

void finding_print(enum verdict verdict, const char *subject, const char *format, ...)
{
	static const char *const verdicts[] = {
		[VERDICT_OK] = "ok", [VERDICT_LIMITED] = "limited", [VERDICT_FAILED] = "FAILED"
	};
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *whole = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_auto(GStrv) lines = g_strsplit(whole, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_autofree char *text = printable_new(*line);
		bool is_first = line == lines;
		printf("%-8s %-20s %s\n", is_first ? verdicts[verdict] : "",
		       is_first ? subject : "", text);
	}
}
