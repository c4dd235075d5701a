/* Takes a stream through the reader and the builder to every report and export. */
#include <stdio.h>
#include <unistd.h>

#include "analysis/export/formats.h"
#include "analysis/export/stream_copy.h"
#include "analysis/profile/hidden_frames.h"
#include "analysis/profile/slow_spans.h"
#include "analysis/report/report.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/message_mutator.h"

static void check_error(const GError *error)
{
	g_assert(!error || strstr(error->message, ".\n"));
}

static void print_reports(const struct profile *profile, bool by_line)
{
	FILE *nowhere = fopen("/dev/null", "we");
	struct report_options options = { .limit = 20,
					  .by_line = by_line,
					  .sort_by_total = profile->rows.count % 2 };
	report_print_text(profile, &options, nowhere);
	report_print_json(profile, &options, nowhere);
	report_print_summary(profile, 0, nowhere);
	fclose(nowhere);
}

/* Whatever profd reads, it can read the part that it writes of it. */
static void copy(struct stream_reader *reader, const struct filter *filter, GError **error)
{
	g_auto(fuzz_file) file = fuzz_file_new((const uint8_t *)"", 0);
	g_autoptr(destination) destination =
		destination_open(file.path, DESTINATION_BY_UMASK, NULL);
	g_autoptr(encoder) encoder = encoder_new(destination, COMPRESSION_NONE);
	g_autoptr(profile) totals = profile_new();
	if (!stream_copy(reader, filter, COPY_USERS_CHOICE, totals, encoder, error))
		return;
	g_autoptr(profile) profile = profile_new();
	g_autoptr(filter) none = filter_new();
	filter_set_metric(none, filter->metric->name);
	g_autoptr(builder) builder = builder_new(profile, none, PROFILE_TIMED);
	g_autoptr(stream_reader) part = stream_reader_open(file.path, NULL);
	g_assert(part && builder_read(builder, part, NULL));
}

static void export(const char *path, const struct filter *filter, const struct format *format)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(stream_reader) reader = stream_reader_open(path, &error);
	g_autoptr(destination) nowhere = destination_open("/dev/null", DESTINATION_BY_UMASK, NULL);
	g_autoptr(encoder) encoder = encoder_new(nowhere, COMPRESSION_NONE);
	g_autoptr(profile) profile = profile_new();
	if (reader && filter->slow_spans)
		g_assert(slow_spans_find(filter->slow_spans, reader, &(uint64_t){ 0 }, NULL));
	if (reader && !format->write) {
		copy(reader, filter, &error);
	} else if (reader) {
		g_autoptr(builder) builder = builder_new(profile, filter, format->detail);
		if (builder_read(builder, reader, &error)) {
			format_write(format, profile, encoder, &error);
			print_reports(profile, filter->from);
		}
	}
	check_error(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static GStrv format_names;
	if (!format_names) {
		g_autofree char *list = format_list_names();
		format_names = g_regex_split_simple(", | or ", list, 0, 0);
	}
	g_auto(fuzz_file) file = fuzz_file_new(data, size);

	/* The input stays a plain stream, so its checksum chooses the options. */
	g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
	g_autoptr(GRand) random = g_rand_new_with_seed(g_bytes_hash(bytes));
	g_autoptr(filter) filter = filter_new();
	if (g_rand_boolean(random))
		filter->metric = &metrics[g_rand_int(random) % METRIC_COUNT];
	static const char *const hit_metrics[] = { "page-faults", "syscall:*:time",
						   "syscall:read:bytes" };
	if (g_rand_int(random) % 4 == 0)
		filter_set_metric(filter,
				  hit_metrics[g_rand_int(random) % G_N_ELEMENTS(hit_metrics)]);
	if (g_rand_boolean(random))
		filter->from = g_rand_int(random) % 10000000;
	if (g_rand_boolean(random))
		filter->to = filter->from + 1 + g_rand_int(random) % 100000000;
	if (g_rand_int(random) % 8 == 0)
		g_ptr_array_add(filter->threads, g_strdup("*[a-m]"));
	if (g_rand_int(random) % 8 == 0)
		filter_add_label(filter, "route", "/cart");
	const char *name = format_names[g_rand_int(random) % g_strv_length(format_names)];
	const struct format *format = format_choose(name, NULL, NULL, NULL);
	filter->frames = format->frames;
	if (g_rand_boolean(random))
		filter->frames.view = g_rand_int(random) % VIEW_COUNT;
	if (g_rand_int(random) % 4 == 0)
		filter->slow_spans = slow_spans_new(NULL, g_rand_int(random) % 1000);
	if (g_rand_int(random) % 8 == 0)
		g_ptr_array_add(filter->programs, g_strdup("*[a-p]"));
	g_autoptr(hidden_names) hidden = NULL;
	if (g_rand_int(random) % 4 == 0)
		hidden_names_add(&hidden, "[a-m]*,main", NULL);
	filter->frames.hidden = hidden;
	export(file.path, filter, format);
	return 0;
}

/* Changed bytes seldom leave protobuf's lengths right, so most changes are made to the fields. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
	size_t changed = seed % 8 ? message_mutate(&profd__v1__stream__descriptor, data, size,
						   capacity, seed)
				  : 0;
	return changed ?: LLVMFuzzerMutate(data, size, capacity);
}
