/* Checks each field of a request against what the protocol allows. */
#include "daemon/service/control_request.h"

#include <stdlib.h>

#include "collectors/agent/listener.h"
#include "collectors/agent/selection.h"
#include "collectors/events/kernel_event.h"

#define MOST_ENTRIES 64
#define LONGEST_TEXT 4096
#define LARGEST_PID (1u << 22)

#define malformed(error, format, ...) \
	refuse_as(BAD_REQUEST, error, format ".\nSee control.proto.", ##__VA_ARGS__)

ssize_t request_missing(const uint8_t *bytes, size_t size, GError **error)
{
	if (size < LENGTH_SIZE)
		return (ssize_t)(LENGTH_SIZE - size);
	uint32_t length = wire_length(bytes);
	if (length <= LARGEST_REQUEST)
		return (ssize_t)(LENGTH_SIZE + length - size);
	g_set_error(error, REFUSAL, REASON(BAD_REQUEST),
		    "the request claims %u bytes, and the limit is %u.\n"
		    "Send its length first, in four bytes with the highest first.",
		    length, LARGEST_REQUEST);
	return -1;
}

static gboolean check_texts(const char *field, char *const *texts, size_t count, GError **error)
{
	if (count > MOST_ENTRIES)
		return malformed(error, "`%s` has more than %d entries", field, MOST_ENTRIES);
	for (size_t i = 0; i < count; i++)
		if (strlen(texts[i]) > LONGEST_TEXT || !g_utf8_validate(texts[i], -1, NULL))
			return malformed(error, "`%s` is not UTF-8, or longer than %d bytes", field,
					 LONGEST_TEXT);
	return TRUE;
}

#define check_text(message, field, error) check_texts(#field, &(message)->field, 1, error)
#define check_list(message, field, error) \
	check_texts(#field, (message)->field, (message)->n_##field, error)

static gboolean check_pids(const uint32_t *pids, size_t count, GError **error)
{
	if (count > MOST_PIDS_IN_A_REQUEST)
		return refuse_as(OVER_LIMIT, error,
				 "the service takes at most %d pids at once.\n"
				 "Give their parent, or their cgroup.",
				 MOST_PIDS_IN_A_REQUEST);
	for (size_t i = 0; i < count; i++)
		if (!pids[i] || pids[i] > LARGEST_PID)
			return malformed(error, "%u is no pid", pids[i]);
	return TRUE;
}

static gboolean check_tuning(const char *mode, uint32_t frequency, const char *events,
			     GError **error)
{
	if (mode_of_name(mode) < 0)
		return malformed(error, "`mode` is none of cpu, wall and none");
	if (frequency > HIGHEST_FREQUENCY)
		return malformed(error, "`frequency` is above %d", HIGHEST_FREQUENCY);
	if (!*events)
		return TRUE;
	g_autoptr(catalogue) catalogue = catalogue_new_own();
	g_autoptr(GError) failure = NULL;
	g_autofree char *others = NULL;
	g_autoptr(kernel_events) of_kernel = kernel_events_parse(events, &others, &failure);
	return (of_kernel && (!others || selection_check(others, catalogue, &failure))) ||
	       refuse_as(BAD_REQUEST, error, "%s", failure->message);
}

static gboolean check_sites(Profd__V1__ProbeSite *const *sites, size_t count, GError **error)
{
	if (count > MOST_PROBE_SITES)
		return refuse_as(OVER_LIMIT, error,
				 "the service probes at most %d places for a recording.\n"
				 "Name fewer, or run with sudo.",
				 MOST_PROBE_SITES);
	for (size_t i = 0; i < count; i++) {
		if (!check_text(sites[i], event, error) || !check_text(sites[i], path, error))
			return FALSE;
		if (!g_path_is_absolute(sites[i]->path))
			return malformed(error, "`probe_sites` holds a relative path");
	}
	return TRUE;
}

static gboolean check_folders(char *const *folders, size_t count, GError **error)
{
	for (size_t i = 0; i < count; i++)
		if (!g_path_is_absolute(folders[i]))
			return malformed(error, "`symbol_folders` holds a relative path");
	return check_texts("symbol_folders", folders, count, error);
}

static gboolean check_start(const Profd__V1__Start *start, GError **error)
{
	if (!check_text(start, cgroup, error) || !check_text(start, events, error) ||
	    !check_text(start, target, error) || !check_list(start, prepared_runtimes, error) ||
	    !check_list(start, units, error) || !check_list(start, cgroups, error) ||
	    !check_list(start, programs, error) || !check_pids(start->pids, start->n_pids, error))
		return FALSE;
	if ((start->n_pids > 0) + (*start->cgroup != '\0') + (start->all != 0) != 1)
		return malformed(error, "a start needs exactly one of `pids`, `cgroup` and `all`");
	if (start->starts_at_exec && start->n_pids != 1)
		return malformed(error, "`starts_at_exec` needs exactly one pid");
	if (!start->label_origins && start->n_units + start->n_cgroups + start->n_programs)
		return malformed(error, "`units`, `cgroups` and `programs` need `label_origins`");
	if (start->max_depth > LARGEST_MAX_DEPTH)
		return malformed(error, "`max_depth` is above %d", LARGEST_MAX_DEPTH);
	if (start->allocation_interval > LONGEST_ALLOCATION_INTERVAL)
		return malformed(error, "`allocation_interval` is above 1 GiB");
	return check_folders(start->symbol_folders, start->n_symbol_folders, error) &&
	       check_sites(start->probe_sites, start->n_probe_sites, error) &&
	       check_tuning(start->mode, start->frequency, start->events, error);
}

static gboolean check_change(const Profd__V1__Change *change, GError **error)
{
	return check_text(change, events, error) &&
	       check_tuning(change->mode, change->frequency, change->events, error);
}

bool request_names_a_slice(char *const *units, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (g_str_has_suffix(units[i], ".slice"))
			return true;
	return false;
}

static gboolean check_query(const Profd__V1__Query *query, GError **error)
{
	if (query->until_unix_time && query->until_unix_time <= query->since_unix_time)
		return malformed(error, "the query ends before it begins");
	if (!check_list(query, units, error) || !check_pids(query->pids, query->n_pids, error))
		return FALSE;
	return !request_names_a_slice(query->units, query->n_units) ||
	       refuse_as(BAD_REQUEST, error,
			 "the history knows units, not their slices.\n"
			 "Name the units, as `systemctl status SLICE` lists them, or give a glob.");
}

static gboolean check(const Profd__V1__Request *request, GError **error)
{
	if (!request)
		return malformed(error, "the request is not a profd.v1.Request");
	switch (request->kind_case) {
	case PROFD__V1__REQUEST__KIND_START:
		return check_start(request->start, error);
	case PROFD__V1__REQUEST__KIND_CHANGE:
		return check_change(request->change, error);
	case PROFD__V1__REQUEST__KIND_QUERY:
		return check_query(request->query, error);
	case PROFD__V1__REQUEST__KIND_DUMP:
		return check_pids(&request->dump->pid, 1, error) &&
		       check_folders(request->dump->symbol_folders, request->dump->n_symbol_folders,
				     error);
	case PROFD__V1__REQUEST__KIND__NOT_SET:
		return refuse_as(BAD_REQUEST, error,
				 "the request asks for nothing that profd " PROFD_VERSION
				 " knows.\nAfter an upgrade, run `systemctl restart profd`.");
	default:
		return TRUE;
	}
}

/* protobuf-c takes some unknown fields that it cannot read again once it has packed them. */
static void drop_unknown_fields(ProtobufCMessage *message)
{
	for (; message->n_unknown_fields; message->n_unknown_fields--)
		free(message->unknown_fields[message->n_unknown_fields - 1].data);
}

Profd__V1__Request *request_parse(const uint8_t *bytes, size_t size, GError **error)
{
	g_autoptr(Profd__V1__Request) request =
		profd__v1__request__unpack(NULL, size - LENGTH_SIZE, bytes + LENGTH_SIZE);
	if (!check(request, error))
		return NULL;
	drop_unknown_fields(&request->base);
	/* Every kind is a message, and they share this place. */
	drop_unknown_fields((ProtobufCMessage *)request->start);
	if (request->kind_case == PROFD__V1__REQUEST__KIND_START)
		for (size_t i = 0; i < request->start->n_probe_sites; i++)
			drop_unknown_fields(&request->start->probe_sites[i]->base);
	return g_steal_pointer(&request);
}
