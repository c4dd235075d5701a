/* A query in a worker, which has the client's connection and writes at the client's pace. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "collectors/origin.h"
#include "daemon/service/history/extract.h"
#include "daemon/service/history/segment_folder.h"
#include "daemon/service/worker/worker.h"
#include "proto/stream_format.h"

/* The history's worker may be seconds behind, on a busy host or while it waits for readers. */
#define FLUSH_PATIENCE_MS 20000
/* The timeout of poll() stands still in a suspend. */
#define LONGEST_NAP_MS 1000
/* A time that long ago is on the disk without asking. */
#define SURELY_FLUSHED (FLUSH_PATIENCE_MS * MILLISECOND)

struct answer {
	GByteArray *bytes;
	bool has_replied;
};

static void take_packet(const Profd__V1__Packet *packet, void *data)
{
	struct answer *answer = data;
	Profd__V1__Reply consent = PROFD__V1__REPLY__INIT;
	if (!answer->has_replied)
		worker_send_reply(wire_pack(&consent.base));
	answer->has_replied = true;
	g_byte_array_set_size(answer->bytes, 0);
	stream_append_packet(answer->bytes, packet);
	worker_send(answer->bytes->data, answer->bytes->len);
}

/* Puts the times of @query on @clock. */
static gboolean find_times(Profd__V1__Query *query, struct host_clock clock, GError **error)
{
	struct query_times asked = {
		.since = query->since_unix_time,
		.until = query->until_unix_time ?: clock.unix_time,
		.since_is_relative = query->since_is_relative,
		.until_is_relative = query->until_is_relative || !query->until_unix_time,
	};
	struct query_times window = asked;
	if (!asked.since_is_relative || !asked.until_is_relative) {
		g_autoptr(GArray) segments = segment_folder_list(AT_FDCWD, clock);
		window = segment_times_find(segments, asked, clock.unix_time);
	}
	if (window.until > clock.unix_time + LONGEST_QUERY_WAIT_SECONDS * SECOND)
		return refuse_as(
			BAD_REQUEST, error,
			"the query ends more than an hour from now.\nGive an earlier --until.");
	query->since_unix_time = CLAMP(window.since, 0, UINT64_MAX);
	query->until_unix_time = MAX(window.until, 0);
	return TRUE;
}

/* Advances @clock as if nobody could step it. */
static void advance(struct host_clock *clock)
{
	struct host_clock later = host_clock_read();
	later.unix_time = clock->unix_time + (later.uptime - clock->uptime);
	*clock = later;
}

/* False where the client or the supervisor has gone meanwhile. */
static bool wait_for_history(uint64_t until, struct host_clock *clock)
{
	for (advance(clock); clock->unix_time < until; advance(clock)) {
		struct pollfd ends[] = { { SOCKET_FD, 0, 0 }, { CHANNEL_FD, 0, 0 } };
		if (poll(ends, G_N_ELEMENTS(ends),
			 (int)MIN((until - clock->unix_time) / MILLISECOND + 1, LONGEST_NAP_MS)) >
		    0)
			return false;
	}
	if (until + SURELY_FLUSHED > clock->unix_time &&
	    worker_report(REPORT_WANTS_FLUSH, 0, NULL, 0))
		worker_take_order(FLUSH_PATIENCE_MS);
	advance(clock);
	return true;
}

static gboolean answer_query(const Profd__Worker__Job *job, GError **error)
{
	Profd__V1__Query query = *job->query;
	struct host_clock clock = host_clock_read();
	if (!find_times(&query, clock, error))
		return FALSE;
	if (!wait_for_history(query.until_unix_time, &clock))
		return TRUE;
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	return history_extract(&query, clock, job->is_for_owner ? job->owner : NO_OWNER,
			       take_packet, &(struct answer){ .bytes = bytes }, error);
}

gboolean query_job_run(const Profd__Worker__Job *job, GError **error)
{
	if (!worker_give_up_rights(job, error))
		return FALSE;
	if (fchdir(HISTORY_FD) != 0)
		return refuse_as(UNAVAILABLE, error,
				 "cannot enter the history's folder: %s.\nRestart the service.",
				 g_strerror(errno));
	g_autoptr(GError) failure = NULL;
	if (!answer_query(job, &failure))
		worker_send_reply(wire_pack_refusal(failure));
	return TRUE;
}
