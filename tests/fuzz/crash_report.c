/* Prints a crash report. json-c parses it, but profd must bear any value in any field. */
#include <fcntl.h>

#include "daemon/crash/crash_groups.h"
#include "daemon/snapshot/backtrace.h"
#include "daemon/snapshot/report_fields.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_auto(fuzz_file) file = fuzz_file_new(data, size);
	g_autoptr(json_object) report =
		crash_report_read(open(file.path, O_RDONLY | O_CLOEXEC), "report", NULL);
	if (!report)
		return 0;
	g_autofree char *text = backtrace_spell(report, false, size % VIEW_COUNT);
	g_assert(g_utf8_validate(text, -1, NULL) && !strchr(text, '\033'));
	backtrace_culprit(field_item(report, "threads", 0));
	return 0;
}

/* Half of the changes give one field a value of any type, which changed bytes seldom do. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
	static const char *const values[] = {
		"null",
		"true",
		"-1",
		"9223372036854775807",
		"-9223372036854775808",
		"1e999",
		"\"\"",
		"\"\\u001b\"",
		"[]",
		"[null]",
		"[{}]",
		"{}",
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	size_t from = size ? g_rand_int(random) % size : 0;
	const uint8_t *colon = memmem(data + from, size - from, "\":", 2);
	if (!colon || g_rand_boolean(random))
		return LLVMFuzzerMutate(data, size, capacity);

	/* The old value stays, under a name that means nothing. */
	g_autofree char *added =
		g_strconcat(values[g_rand_int(random) % G_N_ELEMENTS(values)], ",\"_\":", NULL);
	size_t at = colon + 2 - data, length = strlen(added);
	if (size + length > capacity)
		return LLVMFuzzerMutate(data, size, capacity);
	memmove(data + at + length, data + at, size - at);
	memcpy(data + at, added, length); /* NOLINT(bugprone-not-null-terminated-result) */
	return size + length;
}
