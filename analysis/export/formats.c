/* The table of formats, and how a name or a file's ending picks one. */
#include "analysis/export/formats.h"

#include "analysis/profile/redaction.h"
#include "analysis/viewer/page.h"
#include "base/text/values.h"

static const char *find_lack_of_times(const struct profile *profile)
{
	return profile->foreign ? "another tool's profile has no times of samples, which a "
				  "timeline needs.\nExport it as html, pprof or folded."
				: NULL;
}

static const struct format formats[] = {
	{ "profd", { ".profd" }, COMPRESSION_ZSTD, .detail = PROFILE_BRIEF },
	{ "html",
	  { ".html", ".htm" },
	  .detail = PROFILE_TIMED,
	  .write = page_write,
	  .frames.keeps_other_views = true },
	{ "pprof",
	  { ".pb.gz", ".pprof" },
	  COMPRESSION_GZIP,
	  .has_only_stacks = true,
	  .write = pprof_write },
	{ "folded", { ".folded" }, .has_only_stacks = true, .write = folded_write },
	{ "firefox",
	  { ".firefox.json" },
	  .detail = PROFILE_TIMED,
	  .write = firefox_write,
	  .find_lack = find_lack_of_times },
	{ "trace",
	  { ".trace.json" },
	  .detail = PROFILE_TIMED,
	  .write = trace_write,
	  .find_lack = find_lack_of_times },
	{ "lcov", { ".lcov", ".info" }, .write = lcov_write, .find_lack = lcov_find_lack },
};

/* Whoever types one of these expects something other than the fallback. */
static const char *const telling_endings[] = {
	".svg", ".json", ".txt", ".gz", ".pb", ".csv", NULL
};

static bool has_ending(const char *path, const char *const *endings)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);
	for (; *endings; endings++)
		if (g_str_has_suffix(lower, *endings))
			return true;
	return false;
}

static char *list_formats(bool with_endings)
{
	GString *list = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		if (i)
			g_string_append(list, i + 1 < G_N_ELEMENTS(formats) ? ", " : " or ");
		g_string_append(list, with_endings ? formats[i].endings[0] : formats[i].name);
	}
	return g_string_free(list, FALSE);
}

char *format_list_names(void)
{
	return list_formats(false);
}

static const struct format *find_by_name(const char *name, GError **error)
{
	g_autofree char *stripped = g_strstrip(g_strdup(name));
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_ascii_strcasecmp(stripped, formats[i].name) == 0)
			return &formats[i];
	g_autofree char *names = format_list_names();
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
		    "there is no format \"%s\".\nChoose %s.", name, names);
	return NULL;
}

const struct format *format_choose(const char *name, const char *path, const char *fallback,
				   GError **error)
{
	if (name)
		return find_by_name(name, error);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (has_ending(path, formats[i].endings))
			return &formats[i];
	if (fallback && !has_ending(path, telling_endings))
		return find_by_name(fallback, error);

	g_autofree char *names = format_list_names();
	g_autofree char *endings = list_formats(true);
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
		    "cannot tell a format from the name \"%s\".\nEnd it in %s, or give -f %s.",
		    path, endings, names);
	return NULL;
}

gboolean format_write(const struct format *format, const struct profile *profile,
		      struct encoder *encoder, GError **error)
{
	const char *lack = format->find_lack ? format->find_lack(profile) : NULL;
	if (lack)
		return file_fail(G_FILE_ERROR_FAILED, error, "%s", lack);
	g_autoptr(redaction) redaction = redaction_new(profile, format->includes_arguments);
	struct profile view = *redaction_profile(redaction);
	view.finder = format->finder;
	format->write(&view, encoder);
	return TRUE;
}

struct destination *format_open(const struct format *format, const char *path,
				enum destination_access access, GError **error)
{
	g_autoptr(destination) destination = destination_open(path, access, error);
	if (destination && format->compression != COMPRESSION_NONE &&
	    destination_is_terminal(destination)) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			    "the %s format is binary, and %s is a terminal.\n"
			    "Pipe it to a program, or name a file with -o.",
			    format->name, destination_name(destination));
		return NULL;
	}
	return g_steal_pointer(&destination);
}

struct encoder *format_new_encoder(const struct format *format, struct destination *destination)
{
	/* A live reader of the stream should need nothing but the generated code. */
	bool is_raw = !format->write && destination_is_live(destination);
	return encoder_new(destination, is_raw ? COMPRESSION_NONE : format->compression);
}
