/* Takes a scrape from the history where that has it, and else from a recording of its own. */
#include "daemon/service/http/scrape.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "analysis/export/formats.h"
#include "analysis/export/pprof.h"
#include "analysis/profile/builder/builder.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/descriptor_passing.h"
#include "daemon/control/client.h"
#include "daemon/recording/cgroup_hierarchy.h"
#include "daemon/service/control_request.h"
#include "daemon/service/worker_channel.h"

/* What Pyroscope takes unless it is told otherwise. The size is before compression, and the labels
 * that a scraper adds count too. Of a deeper stack it would drop the innermost frames. */
#define MOST_SAMPLES 16000
#define LARGEST_PROFILE ((2u << 20) - (64u << 10))
#define DEEPEST_STACK 1000
/* It takes 5,000 from all hosts, and makes one for each of a sample's two values. */
#define MOST_SERIES 500
/* For all processes in wall mode, where each tick visits every thread of the host. */
#define WHOLE_HOST_WALL_FREQUENCY 9
#define SCRAPE_FREQUENCY 49

/* A connection that the supervisor serves as the scraper's. */
static int connect_to_supervisor(GError **error)
{
	int pair[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
		g_set_error(error, REFUSAL, REASON(UNAVAILABLE),
			    "cannot make a socket: %s.\nTry again later.", g_strerror(errno));
		return -1;
	}
	send_with_descriptor(INTRODUCTIONS_FD, "", 1, pair[1]);
	close(pair[1]);
	return pair[0];
}

Profd__V1__Reply *scrape_status(GError **error)
{
	auto_close int socket = connect_to_supervisor(error);
	Profd__V1__GetStatus ask = PROFD__V1__GET_STATUS__INIT;
	return socket < 0 ? NULL
			  : client_ask(socket, REQUEST(GET_STATUS, get_status, &ask), -1, 0, error);
}

static bool is_in_history(const struct scrape *scrape, const Profd__V1__History *history)
{
	return history->recording && (scrape->mode == SAMPLE_WALL_TIME) == (bool)history->wall &&
	       (history->whole_host || scrape->pids->len + scrape->units->len == 0) &&
	       !request_names_a_slice((char **)scrape->units->pdata, scrape->units->len);
}

static void send_query(int socket, const struct scrape *scrape, uint64_t now)
{
	Profd__V1__Query query = PROFD__V1__QUERY__INIT;
	query.since_unix_time = now;
	query.until_unix_time = now + scrape->duration;
	query.since_is_relative = query.until_is_relative = true;
	query.n_pids = scrape->pids->len;
	query.pids = (uint32_t *)scrape->pids->data;
	query.n_units = scrape->units->len;
	query.units = (char **)scrape->units->pdata;
	client_send(socket, REQUEST(QUERY, query, &query), -1);
}

static void send_start(int socket, const struct scrape *scrape)
{
	Profd__V1__Start start = PROFD__V1__START__INIT;
	start.all = !scrape->pids->len;
	start.n_pids = scrape->pids->len;
	start.pids = (uint32_t *)scrape->pids->data;
	start.n_units = scrape->units->len;
	start.units = (char **)scrape->units->pdata;
	start.mode = (char *)name_of_mode(scrape->mode);
	start.frequency = start.all && scrape->mode == SAMPLE_WALL_TIME ? WHOLE_HOST_WALL_FREQUENCY
									: SCRAPE_FREQUENCY;
	start.events = "none";
	start.duration = scrape->duration;
	start.label_origins = start.no_inline = true;
	start.target = "a scrape";
	client_send(socket, REQUEST(START, start, &start), -1);
}

/* False where the client has hung up first. */
static bool wait_for_service(int socket, int client)
{
	struct pollfd ends[] = { { socket, POLLIN, 0 }, { client, POLLRDHUP, 0 } };
	TEMP_FAILURE_RETRY(poll(ends, G_N_ELEMENTS(ends), -1));
	return !ends[1].revents;
}

struct reading {
	struct builder *builder;
	const char *fault;
	bool has_ended;
};

static void take_packet(const Profd__V1__Packet *packet, void *data)
{
	struct reading *reading = data;
	reading->fault = reading->fault ?: builder_add(reading->builder, packet);
	reading->has_ended = packet->kind_case == PROFD__V1__PACKET__KIND_END;
}

static gboolean read_profile(int socket, int client, enum frame_view view, struct profile *profile,
			     GError **error)
{
	if (!wait_for_service(socket, client))
		return refuse_as(FAILED, error, "the client has left.\nWait for the answer.");
	g_autoptr(Profd__V1__Reply) reply = client_await_reply(socket, 0, error);
	if (!reply)
		return FALSE;
	g_autoptr(filter) filter = filter_new();
	filter->frames.view = view;
	g_autoptr(builder) builder =
		builder_new(profile, filter, format_choose("pprof", "", NULL, NULL)->detail);
	g_autoptr(GByteArray) unread = g_byte_array_new();
	struct reading reading = { .builder = builder };
	while (wait_for_service(socket, client) &&
	       client_read_packets(socket, unread, take_packet, &reading))
		continue;
	if (reading.fault || !reading.has_ended)
		return refuse_as(FAILED, error,
				 "the recording broke off.\nSee why with `journalctl -u profd`.");
	builder_settle(builder);
	return TRUE;
}

static gboolean write_profile(const struct scrape *scrape, const struct profile *profile, int file,
			      GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	struct pprof_limits limits = { MOST_SAMPLES, DEEPEST_STACK,
				       scrape->has_all_labels ? 0 : MOST_SERIES };
	for (;;) {
		g_autoptr(destination) destination =
			destination_open(path, DESTINATION_PRIVATE, error);
		if (!destination)
			return FALSE;
		g_autoptr(encoder) encoder = encoder_new(destination, COMPRESSION_GZIP);
		uint32_t count;
		uint64_t size = pprof_write_within(profile, limits, encoder, &count);
		if (!encoder_finish(encoder, error))
			return FALSE;
		if (size <= LARGEST_PROFILE || limits.samples == 1 || ftruncate(file, 0) != 0)
			return TRUE;
		/* Names shrink more slowly than samples, so this aims lower than their ratio. */
		uint32_t asked = count < limits.samples / 2 ? 2 * count : limits.samples;
		limits.samples = MAX((uint64_t)asked * (LARGEST_PROFILE * 3 / 4) / size, 1);
	}
}

static gboolean gather(const struct scrape *scrape, int client, struct profile *profile,
		       GError **error)
{
	uint64_t now = clock_read(CLOCK_REALTIME);
	g_autoptr(Profd__V1__Reply) state = scrape_status(error);
	auto_close int socket = state ? connect_to_supervisor(error) : -1;
	if (socket < 0)
		return FALSE;
	bool is_query = is_in_history(scrape, state->status->history);
	if (is_query)
		send_query(socket, scrape, now);
	else
		send_start(socket, scrape);
	g_autoptr(GError) failure = NULL;
	read_profile(socket, client, scrape->view, profile, &failure);
	/* An idle unit is no failure to a scraper. */
	if (is_query && g_error_matches(failure, REFUSAL, REASON(NOT_FOUND))) {
		profile->settings.start_unix_time = now;
		profile->settings.period = SECOND / SCRAPE_FREQUENCY;
		profile->duration = scrape->duration;
	} else if (failure) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return FALSE;
	}
	return TRUE;
}

/* Without this, the history would answer as it does for an idle unit. */
static gboolean check_units(const struct scrape *scrape, GError **error)
{
	struct cgroup_hierarchy hierarchy = { 0 };
	g_autoptr(GError) failure = NULL;
	if (scrape->units->len &&
	    !cgroup_hierarchy_choose(&hierarchy, true, (char *[]){ NULL }, &failure))
		return refuse_as(UNAVAILABLE, error, "%s", failure->message);
	g_free(hierarchy.mount);
	return TRUE;
}

int scrape_profile(const struct scrape *scrape, int client, GError **error)
{
	g_autoptr(profile) profile = profile_new();
	if (!check_units(scrape, error) || !gather(scrape, client, profile, error))
		return -1;
	int file = memfd_create("profd-scrape", MFD_CLOEXEC);
	if (write_profile(scrape, profile, file, error))
		return file;
	close(file);
	return -1;
}
