/* Keeps the doctor's findings, and prints them in columns. */
#include "base/text/printable.h"
#include "daemon/doctor/doctor.h"

struct finding {
	enum verdict verdict;
	const char *subject;
	char *text;
};

static void finding_clear(void *finding)
{
	g_free(((struct finding *)finding)->text);
}

GArray *findings_new(void)
{
	GArray *findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
	g_array_set_clear_func(findings, finding_clear);
	return findings;
}

void findings_add(GArray *findings, enum verdict verdict, const char *subject, const char *format,
		  ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct finding finding = { verdict, subject, g_strdup_vprintf(format, arguments) };
	va_end(arguments);
	g_array_append_val(findings, finding);
}

void findings_print(const GArray *findings, FILE *to)
{
	static const char *const verdicts[] = {
		[VERDICT_OK] = "ok", [VERDICT_LIMITED] = "limited", [VERDICT_FAILED] = "FAILED"
	};
	for (guint i = 0; i < findings->len; i++) {
		const struct finding *finding = &g_array_index(findings, struct finding, i);
		g_auto(GStrv) lines = g_strsplit(finding->text, "\n", -1);
		for (char **line = lines; *line; line++) {
			g_autofree char *text = printable_new(*line);
			bool is_first = line == lines;
			fprintf(to, "%-8s %-20s %s\n", is_first ? verdicts[finding->verdict] : "",
				is_first ? finding->subject : "", text);
		}
	}
}
