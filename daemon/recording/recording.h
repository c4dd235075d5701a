/* One recording: a collector that feeds a stream from GLib's default main loop. */
#pragma once

#include "collectors/agent/agent_collector.h"
#include "collectors/agent/listener.h"
#include "collectors/collector.h"
#include "collectors/events/kernel_event.h"
#include "daemon/crash/crash_options.h"
#include "proto/stream_writer.h"
#include "stacks/runtimes/table.h"
#include "stacks/symbols/namer.h"

struct recording_options {
	struct sampling_options sampling;
	/* NULL for the best that works. */
	const struct collector_type *collector;
	struct naming_options naming;
	/* Opened by the caller, since a command needs its socket first. Serves one recording. */
	struct agent_collector *events;
	/* Those of the sampling, or NULL. A local recording resolves them, unless it is given a
	 * collector. Probes are looked for in the scope's files, or in those of this command. */
	struct kernel_events *kernel_events;
	const char *command;
	char **environment;
	/* Those for which its command was prepared. */
	runtime_set prepared_runtimes;
	/* No running process is asked for its names or events. */
	bool leaves_runtimes_alone;
	/* What is profiled, for people. */
	const char *target;
	/* A collector that the caller opened while it had the right, to be taken over; or NULL. */
	struct collector *opened;
	/* Borrowed; needed where the sampling tells origins. */
	struct origins *origins;
	/* The service's socket as it was typed, which makes the service the only way; or NULL. */
	const char *socket;
	/* It needs what the service does not offer. */
	bool stays_local;
	/* With a folder, @events must have been opened with wants_crashes. */
	struct crash_options crashes;
	/* Saved beside each crash report; or NULL. The stream's owner adds each packet to it. */
	const struct window *window;
};

struct recording;

/* A recording is local or remote. The functions below say what each of these does. */
struct recording_type {
	void (*free)(struct recording *recording);
	char *(*describe)(const struct recording *recording);
	void (*begin)(struct recording *recording);
	void (*stop)(struct recording *recording);
	bool (*wait_for_names)(struct recording *recording, int64_t timeout_us);
	void (*end)(struct recording *recording);
	/* NULL where another process does that. */
	void (*tick)(struct recording *recording);
	void (*flush)(struct recording *recording);
	bool (*begin_anew)(struct recording *recording);
	/* NULL where only its owner ends it. */
	gboolean (*check)(const struct recording *recording, GError **error);
};

struct recording {
	const struct recording_type *type;
	/* Why no better way was taken; or NULL. */
	char *passed_over;
	/* The service has ended it. */
	bool is_over;
};

/* Starts to sample, through the service where that serves, but writes nothing yet.
 * @options and @stream must outlive the recording. */
struct recording *recording_open(const struct recording_options *options,
				 struct stream_writer *stream, GError **error);
/* The same, for one that this process makes by itself. */
struct recording *local_recording_open(const struct recording_options *options,
				       struct stream_writer *stream, GError **error);
void recording_free(struct recording *recording);

/* "cpu time at 999 Hz with the bpf collector", and why not with a better one. */
char *recording_describe(const struct recording *recording);

/* Writes the header. Call it before the main loop first runs. */
static inline void recording_begin(struct recording *recording)
{
	recording->type->begin(recording);
}

/* Drains, and flushes when that is due. Call it every RECORDING_TICK_MS. */
#define RECORDING_TICK_MS 100
static inline void recording_tick(struct recording *recording)
{
	if (recording->type->tick)
		recording->type->tick(recording);
}

/* Brings the stream up to now, with the names that a short wait gives. */
static inline void recording_flush(struct recording *recording)
{
	if (recording->type->flush)
		recording->type->flush(recording);
}

/* Flushes, resets, and writes a new header, so that the stream can be read from here on.
 * False while frames still wait for their names. */
static inline bool recording_begin_anew(struct recording *recording)
{
	return recording->type->begin_anew && recording->type->begin_anew(recording);
}

/* FALSE where it is over through a failure. */
static inline gboolean recording_check(const struct recording *recording, GError **error)
{
	return !recording->type->check || recording->type->check(recording, error);
}

/* Takes no more samples. */
static inline void recording_stop(struct recording *recording)
{
	recording->type->stop(recording);
}

/* After the stop: waits up to @timeout_us for the last names. True once all are written. */
static inline bool recording_wait_for_names(struct recording *recording, int64_t timeout_us)
{
	return recording->type->wait_for_names(recording, timeout_us);
}

/* Ends the stream, with the names that there are. */
static inline void recording_end(struct recording *recording)
{
	recording->type->end(recording);
}
