/* Takes another tool's profile through its reader to the report and the exports. */
#pragma once

#include <stdio.h>

#include "analysis/export/formats.h"
#include "analysis/import/import.h"
#include "analysis/profile/builder/builder.h"
#include "analysis/report/report.h"
#include "tests/fuzz/fuzzer.h"

/* NULL if it is refused, or is a recording. What a reader has taken must make a sound stream. */
static inline struct profile *fuzz_import(const char *path)
{
	g_autoptr(GError) error = NULL;
	struct foreign_measure measure;
	g_autoptr(stream_reader) reader = import_open(path, NULL, &measure, &error);
	g_assert(reader || strstr(error->message, ".\n"));
	if (!reader || !measure.format)
		return NULL;
	struct profile *profile = profile_new();
	g_autoptr(filter) filter = filter_new();
	g_autoptr(builder) builder = builder_new(profile, filter, PROFILE_TIMED);
	g_assert(builder_read(builder, reader, NULL) && !profile->was_cut);
	profile_set_foreign(profile, &measure);
	return profile;
}

static inline void fuzz_export(const struct profile *profile, const char *name, const char *path)
{
	const struct format *format = format_choose(name, NULL, NULL, NULL);
	g_autoptr(destination) destination = destination_open(path, DESTINATION_BY_UMASK, NULL);
	g_autoptr(encoder) encoder = format_new_encoder(format, destination);
	g_assert(format_write(format, profile, encoder, NULL) && encoder_finish(encoder, NULL));
}

static inline void fuzz_foreign_file(const uint8_t *data, size_t size)
{
	g_auto(fuzz_file) file = fuzz_file_new(data, size);
	g_autoptr(profile) profile = fuzz_import(file.path);
	if (!profile)
		return;
	FILE *nowhere = fopen("/dev/null", "we");
	struct report_options options = { .limit = 20, .by_line = size % 2 };
	report_print_text(profile, &options, nowhere);
	report_print_json(profile, &options, nowhere);
	fclose(nowhere);
	fuzz_export(profile, size % 8 ? "folded" : "html", "/dev/null");

	g_auto(fuzz_file) copy = fuzz_file_new((const uint8_t *)"", 0);
	fuzz_export(profile, "pprof", copy.path);
	/* The labels that an export adds may pass a limit. */
	g_autoptr(profile) again = fuzz_import(copy.path);
	g_assert(!again || again->total.weight == profile->total.weight);
}
