/* profd query: cuts a recording out of the service's history. */
#include <unistd.h>

#include "analysis/export/formats.h"
#include "analysis/profile/hidden_frames.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/text/clock_time.h"
#include "base/text/duration.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/browser.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/control/client.h"
#include "daemon/recording/output.h"

#define DEFAULT_SINCE "10m"
#define LONGEST_DAY (SECOND * 3600 * 25)

/* "2026-03-01 14:05", which is then left in *@dated; or "14:05" for the first time after *@dated
 * that the clock showed it, and without that for the last time. */
static uint64_t resolve_date(const struct clock_time *typed, uint64_t now, uint64_t *dated)
{
	if (typed->has_date || *dated) {
		uint64_t time = clock_time_resolve(typed, *dated);
		*dated = *dated ?: time;
		return time;
	}
	uint64_t time = clock_time_resolve(typed, now - MIN(now, LONGEST_DAY));
	uint64_t next = clock_time_resolve(typed, time + 1);
	return next <= now ? next : time;
}

static gboolean parse_moment(const char *option, const char *typed, uint64_t now, uint64_t *dated,
			     uint64_t *moment, protobuf_c_boolean *is_relative, GError **error)
{
	g_autofree char *lower = g_utf8_make_valid(typed, -1);
	for (char *letter = g_strstrip(lower); *letter; letter++)
		*letter = g_ascii_tolower(*letter);
	if (g_str_has_suffix(lower, "ago"))
		lower[strlen(lower) - strlen("ago")] = '\0';
	uint64_t length = 0;
	struct clock_time date;
	bool is_date = clock_time_parse(lower, &date);
	*is_relative = !is_date && *lower != '@';
	if (is_date)
		*moment = resolve_date(&date, now, dated);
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
	uint64_t dated = 0;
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
	g_auto(GStrv) typed_hidden = NULL;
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
		HIDE_OPTION(&typed_hidden),
		INCLUDE_ARGS_OPTION(&includes_arguments),
		INCLUDE_SOURCE_OPTION(&source.is_included),
		SOURCE_OPTION(&source.folders),
		SOCKET_OPTION(&socket),
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	Profd__V1__Query query = PROFD__V1__QUERY__INIT;
	enum frame_view view;
	g_autoptr(hidden_names) hidden = NULL;
	if (!options_parse_alone("Cut a recording out of the service's history.", entries, argv,
				 &error) ||
	    !frame_view_parse("--frames", frames, &view, &error) ||
	    !hidden_names_add_all(&hidden, typed_hidden, &error) ||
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
						    .view = view, .finder = source.finder,
						    .hidden = hidden, .has_intervals = true });
	query.n_pids = pids->len;
	query.pids = (uint32_t *)pids->data;
	query.n_units = units->len;
	query.units = (char **)units->pdata;
	if (!ask(client_socket_path(socket), &query, output, &error))
		return message_fail_unless_unread(error);
	output_print_summary(output, stderr);
	return opens ? browser_show_output(output_path(output), output_format(output), &source)
		     : EXIT_DONE;
}
