/* profd query: cuts a recording out of the service's history. */
#include <unistd.h>

#include "analysis/export/formats.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/text/duration.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/browser.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/control/client.h"
#include "daemon/recording/output.h"

#define DEFAULT_SINCE "10m"

/* "2026-03-01 14:05", which is then left in *@dated; or "14:05" for the first time after *@dated
 * that the clock showed it, and without that for the last time. */
static GDateTime *parse_date(const char *text, GDateTime **dated)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *today = g_date_time_format(*dated ?: now, "%F");
	g_autoptr(GRegex) form =
		g_regex_new("^(\\d{4}-\\d\\d-\\d\\d)?[ t]*(?:(\\d\\d?)(:\\d\\d)(:[\\d.]+)? "
			    "*(z|[+-][\\d:]+)?)?$",
			    0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	if (!*text || !g_regex_match(form, text, 0, &match))
		return NULL;
	g_autofree char *date = g_match_info_expand_references(match, "\\1", NULL);
	g_autofree char *hour = g_match_info_expand_references(match, "\\2", NULL);
	g_autofree char *minute = g_match_info_expand_references(match, "\\3", NULL);
	g_autofree char *second = g_match_info_expand_references(match, "\\4", NULL);
	g_autofree char *zone = g_match_info_expand_references(match, "\\U\\5", NULL);
	g_autofree char *whole = g_strdup_printf(
		"%sT%02d%s%s%s", *date ? date : today, (int)g_ascii_strtoll(hour, NULL, 10),
		*minute ? minute : ":00", *second ? second : ":00", zone);
	g_autoptr(GDateTime) time =
		g_date_time_new_from_iso8601(whole, g_date_time_get_timezone(now));
	if (time && !*date && *dated && g_date_time_compare(time, *dated) < 0)
		return g_date_time_add_days(time, 1);
	if (time && !*date && !*dated && g_date_time_compare(time, now) > 0)
		return g_date_time_add_days(time, -1);
	if (time && *date && !*dated)
		*dated = g_date_time_ref(time);
	return g_steal_pointer(&time);
}

static gboolean parse_moment(const char *option, const char *typed, uint64_t now, GDateTime **dated,
			     uint64_t *moment, protobuf_c_boolean *is_relative, GError **error)
{
	g_autofree char *lower = g_utf8_make_valid(typed, -1);
	for (char *letter = g_strstrip(lower); *letter; letter++)
		*letter = g_ascii_tolower(*letter);
	if (g_str_has_suffix(lower, "ago"))
		lower[strlen(lower) - strlen("ago")] = '\0';
	uint64_t length = 0;
	g_autoptr(GDateTime) date = parse_date(lower, dated);
	*is_relative = !date && *lower != '@';
	if (date && g_date_time_to_unix(date) > 0)
		*moment = MIN((uint64_t)g_date_time_to_unix(date), INT64_MAX / SECOND) * SECOND +
			  g_date_time_get_microsecond(date) * MICROSECOND;
	else if (*lower == '@' && duration_parse(lower + 1, &length, NULL))
		*moment = length;
	else if (g_str_equal(lower, "now") ||
		 duration_parse(lower + (*lower == '-'), &length, NULL))
		*moment = now - MIN(length, now - 1);
	else
		return usage_fail(error,
				  "%s cannot be \"%s\".\nGive how long ago, as in 10m or 2h; or a "
				  "time, as in 14:05 or \"2026-03-01 14:05\".",
				  option, typed);
	return TRUE;
}

static gboolean parse_window(const char *since, const char *until, Profd__V1__Query *query,
			     GError **error)
{
	uint64_t now = clock_read(CLOCK_REALTIME);
	g_autoptr(GDateTime) dated = NULL;
	if (!parse_moment("--since", since ?: DEFAULT_SINCE, now, &dated, &query->since_unix_time,
			  &query->since_is_relative, error) ||
	    !parse_moment("--until", until ?: "now", now, &dated, &query->until_unix_time,
			  &query->until_is_relative, error))
		return FALSE;
	return query->since_unix_time < query->until_unix_time ||
	       usage_fail(
		       error,
		       "--since %s is not before --until %s.\nLengths count back from now, as in "
		       "--since 10m --until 5m.",
		       since ?: DEFAULT_SINCE, until ?: "now");
}

static gboolean check_filled(const char *option, char **typed, guint count, GError **error)
{
	return !typed || count ||
	       usage_fail(error, "%s is empty.\nName what to keep, or leave it out to keep all.",
			  option);
}

struct receiver {
	struct output *output;
	bool has_ended;
};

static void take_packet(const Profd__V1__Packet *packet, void *data)
{
	struct receiver *receiver = data;
	output_wait_for_room(receiver->output);
	stream_forward(output_stream(receiver->output), packet);
	receiver->has_ended = packet->kind_case == PROFD__V1__PACKET__KIND_END;
}

static gboolean ask(const char *path, Profd__V1__Query *query, struct output *output,
		    GError **error)
{
	auto_close int socket = client_connect(path, error);
	if (socket < 0)
		return FALSE;
	g_autoptr(Profd__V1__Reply) reply = client_ask(socket, REQUEST(QUERY, query, query), -1,
						       LONGEST_QUERY_WAIT_SECONDS, error);
	if (!reply)
		return FALSE;
	g_autoptr(GByteArray) unread = g_byte_array_new();
	struct receiver receiver = { .output = output };
	while (output_check(output, NULL) &&
	       client_read_packets(socket, unread, take_packet, &receiver))
		continue;
	return output_finish(output, error) &&
	       (receiver.has_ended ||
		refuse_as(FAILED, error,
			  "the service's answer broke off.\nSee why with `journalctl -u profd`."));
}

int command_query(int argc, char **argv)
{
	g_autofree char *since = NULL, *until = NULL, *path = NULL, *format = NULL, *socket = NULL;
	g_autofree char *frames = NULL;
	g_auto(GStrv) typed_pids = NULL;
	g_auto(GStrv) typed_units = NULL;
	gboolean includes_arguments = FALSE, opens = FALSE;
	g_auto(source_options) source = { 0 };
	const GOptionArg text = G_OPTION_ARG_FILENAME, texts = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionEntry entries[] = {
		{ "since", 0, 0, text, &since,
		  "From this long ago, or from a time such as 14:05 (default: " DEFAULT_SINCE ")",
		  "WHEN" },
		{ "until", 0, 0, text, &until, "Up to then (default: now)", "WHEN" },
		{ "unit", 0, 0, texts, &typed_units, "Keep these systemd units", "GLOB,..." },
		{ "pid", 0, 0, texts, &typed_pids, "Keep these processes", "PID,..." },
		{ "output", 'o', 0, text, &path,
		  "Where to write; - is standard output (default: profile.profd)", "FILE" },
		{ "format", 'f', 0, text, &format, "What to write (default: by the file's ending)",
		  "NAME" },
		OPEN_OPTION(&opens),
		FRAMES_OPTION(&frames),
		INCLUDE_ARGS_OPTION(&includes_arguments),
		INCLUDE_SOURCE_OPTION(&source.is_included),
		SOURCE_OPTION(&source.folders),
		SOCKET_OPTION(&socket),
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	Profd__V1__Query query = PROFD__V1__QUERY__INIT;
	enum frame_view view;
	if (!options_parse_alone("Cut a recording out of the service's history.", entries, argv,
				 &error) ||
	    !frame_view_parse("--frames", frames, &view, &error) ||
	    !parse_window(since, until, &query, &error))
		return message_fail(error);
	g_autoptr(GArray) pids = value_parse_pids(typed_pids ?: (char *[]){ NULL }, &error);
	if (!pids)
		return message_fail(error);
	g_autoptr(GPtrArray) units = g_ptr_array_new_with_free_func(g_free);
	for (char **typed = typed_units; typed && *typed; typed++)
		value_add_names(units, *typed);
	if (!check_filled("--pid", typed_pids, pids->len, &error) ||
	    !check_filled("--unit", typed_units, units->len, &error))
		return message_fail(error);
	g_autoptr(output) output = output_open(path, format, &error);
	if (!output ||
	    (opens &&
	     !browser_check_output(output_format(output), output_destination(output), &error)) ||
	    !source_options_apply(&source, output_format(output), opens, NULL, &error))
		return message_fail(error);
	output_set_options(output,
			   (struct output_options){ includes_arguments, .skips_backup = true,
						    .view = view, .finder = source.finder });
	query.n_pids = pids->len;
	query.pids = (uint32_t *)pids->data;
	query.n_units = units->len;
	query.units = (char **)units->pdata;
	if (!ask(client_socket_path(socket), &query, output, &error))
		return message_fail(error);
	output_print_summary(output, stderr);
	return opens ? browser_show_output(output_path(output), output_format(output), &source)
		     : EXIT_DONE;
}
