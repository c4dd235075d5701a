/* What passes between the supervisor and a worker. The supervisor trusts none of it. */
#pragma once

#include <stdint.h>

/* The descriptors that a worker starts with. */
enum worker_descriptor {
	/* A stream socket, for orders and reports. */
	CHANNEL_FD = 3,
	/* A memfd with the Job. A worker that crashes leaves a struct file_identity in its place.
	 */
	JOB_FD,
	/* Each of the rest is /dev/null where the job has none. */
	HISTORY_FD,
	CRASHES_FD,
	/* The agents' announce socket, the client of a query or a dump, the listening socket for
	   HTTP, a crash's notice, or a reader's questions. */
	SOCKET_FD,
	/* On this the HTTP worker sends connections that are to be served as the scraper's. */
	INTRODUCTIONS_FD,
	WORKER_FD_END,
};

/* Each is one byte. */
enum order {
	ORDER_STOP,
	/* Write a header from which a new subscriber can read. */
	ORDER_BEGIN_ANEW,
	/* To the continuous worker: bring the history up to now. To a query's: it has done so. */
	ORDER_FLUSH,
};

enum report_kind {
	/* With the collector's name. */
	REPORT_READY,
	/* The message; the number is a Reason. */
	REPORT_FAILED,
	/* These six are each one packet with its tag and length. The number counts
	 * the samples, events or hits. A header without an end before it is for those who join. */
	REPORT_HEADER,
	REPORT_SAMPLES,
	REPORT_EVENTS,
	REPORT_HITS,
	REPORT_END,
	REPORT_OTHER_PACKET,
	/* The number is how many more. */
	REPORT_LOST_SAMPLES,
	REPORT_LOST_EVENTS,
	/* Why the history cannot be written; empty once it can again. */
	REPORT_PROBLEM,
	REPORT_WANTS_FLUSH,
	REPORT_FLUSHED,
};

/* Followed by @size bytes. */
struct report {
	uint32_t kind, size;
	uint64_t number;
};
