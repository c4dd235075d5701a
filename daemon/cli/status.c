/* profd status: shows what the service is doing, and what that costs. */
#include <inttypes.h>
#include <pwd.h>

#include "analysis/report/json_fields.h"
#include "base/clock.h"
#include "base/text/figures.h"
#include "base/text/messages.h"
#include "base/text/printable.h"
#include "base/text/table.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/control/client.h"

static void print_history(const Profd__V1__History *history)
{
	if (!history->recording && !history->segments) {
		puts("History:   none; set `continuous = yes` in profd.conf");
		return;
	}
	g_autoptr(GDateTime) oldest =
		g_date_time_new_from_unix_local((int64_t)(history->oldest_unix_time / SECOND));
	g_autofree char *since = g_date_time_format(oldest, " since %F %T");
	printf("History:   %s, %s of %s in %u segment%s%s\n",
	       !history->recording ? "not growing"
	       : history->wall	   ? "growing in wall mode"
				   : "growing",
	       figure_size(history->bytes).text, figure_size(history->size_limit).text,
	       history->segments, history->segments == 1 ? "" : "s",
	       history->segments ? since : "");
	printf("Crashes:   %u report%s\n", history->crash_reports,
	       history->crash_reports == 1 ? "" : "s");
}

static void add_recording(struct table *table, const Profd__V1__Recording *recording)
{
	const struct passwd *user = getpwuid(recording->owner);
	const Profd__V1__Tally *tally = recording->tally;
	table_add_printf(table, "%" PRIu64, recording->id);
	if (recording->continuous || user)
		table_add(table, recording->continuous ? "(continuous)" : user->pw_name);
	else
		table_add_printf(table, "%u", recording->owner);
	table_add(table, recording->mode);
	table_add_printf(table, "%u", recording->frequency);
	table_add(table, figure_count(tally->samples).text);
	table_add(table, figure_count(tally->events).text);
	table_add(table, figure_count(tally->lost_samples + tally->lost_events).text);
	table_add(table, figure_count(tally->undelivered).text);
	table_add(table, recording->target);
}

static void print_text(const Profd__V1__Reply *reply)
{
	const Profd__V1__Status *status = reply->status;
	const Profd__V1__Tally *tally = status->tally;
	g_autofree char *version = printable_new(status->profd_version);
	g_autofree char *address =
		printable_new(*status->http_address ? status->http_address : "off");
	printf("Service:   profd %s, pid %u, up for %s\n", version, status->pid,
	       figure_time(status->uptime).text);
	printf("Cost:      %s of CPU time, %s of the machine; %s of memory\n",
	       figure_time(status->cpu_time).text,
	       figure_share((double)status->cpu_time, (double)status->uptime * status->cpu_count)
		       .text,
	       figure_size(status->memory_bytes).text);
	printf("Taken:     %s samples, %s events\n", figure_count(tally->samples).text,
	       figure_count(tally->events).text);
	printf("Lost:      %s samples, %s events, %s to slow subscribers; %s worker crashes\n",
	       figure_count(tally->lost_samples).text, figure_count(tally->lost_events).text,
	       figure_count(tally->undelivered).text, figure_count(status->worker_crashes).text);
	print_history(status->history);
	printf("HTTP:      %s\n", address);
	g_autoptr(table) table =
		table_new(">ID|Owner|Mode|>Hz|>Samples|>Events|>Lost|>Undelivered|=Target");
	for (size_t i = 0; i < reply->n_recordings; i++)
		add_recording(table, reply->recordings[i]);
	if (reply->n_recordings) {
		putchar('\n');
		table_print(table, stdout);
	}
	fflush(stdout);
	for (size_t i = 0; i < status->n_problems; i++)
		message_print("%s", status->problems[i]);
}

static json_object *message_to_json(const ProtobufCMessage *message);

static json_object *value_to_json(ProtobufCType type, const void *values, size_t i)
{
	switch (type) {
	case PROTOBUF_C_TYPE_MESSAGE:
		return message_to_json(((const ProtobufCMessage *const *)values)[i]);
	case PROTOBUF_C_TYPE_STRING:
		return json_object_new_string(((const char *const *)values)[i]);
	case PROTOBUF_C_TYPE_BOOL:
		return json_object_new_boolean(((const protobuf_c_boolean *)values)[i]);
	case PROTOBUF_C_TYPE_UINT64:
		return json_object_new_uint64(((const uint64_t *)values)[i]);
	default:
		return json_object_new_uint64(((const uint32_t *)values)[i]);
	}
}

static json_object *field_to_json(const ProtobufCMessage *message, unsigned index)
{
	const ProtobufCFieldDescriptor *field = &message->descriptor->fields[index];
	if (field->label != PROTOBUF_C_LABEL_REPEATED)
		return value_to_json(field->type, G_STRUCT_MEMBER_P(message, field->offset), 0);
	json_object *array = json_object_new_array();
	for (size_t i = 0; i < G_STRUCT_MEMBER(size_t, message, field->quantifier_offset); i++)
		json_object_array_add(
			array, value_to_json(field->type,
					     G_STRUCT_MEMBER(void *, message, field->offset), i));
	return array;
}

/* The keys are the schema's, so there is one description of both. */
static json_object *message_to_json(const ProtobufCMessage *message)
{
	json_object *object = message ? json_object_new_object() : NULL;
	for (unsigned i = 0; message && i < message->descriptor->n_fields; i++)
		set_child(object, message->descriptor->fields[i].name, field_to_json(message, i));
	return object;
}

static void print_json(const Profd__V1__Reply *reply)
{
	json_object *object = message_to_json(&reply->status->base);
	json_object *recordings = set_child(object, "recordings", json_object_new_array());
	for (size_t i = 0; i < reply->n_recordings; i++)
		json_object_array_add(recordings, message_to_json(&reply->recordings[i]->base));
	print_and_free(object, stdout);
}

int command_status(int argc, char **argv)
{
	g_autofree char *socket = NULL;
	gboolean as_json = FALSE;
	const GOptionEntry entries[] = {
		{ "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL },
		SOCKET_OPTION(&socket),
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	if (!options_parse_alone("Show the service's recordings, losses, disk use and cost.",
				 entries, argv, &error))
		return message_fail(error);
	g_autoptr(Profd__V1__Reply) reply = client_get_status(client_socket_path(socket), &error);
	if (!reply)
		return message_fail(error);
	(as_json ? print_json : print_text)(reply);
	return message_finish_output("status");
}
