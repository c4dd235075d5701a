/* Keeps what one recording says of waits and their ends, until all of it is known. A wait can
 * outlast many segments, so the log has a segment of its own, and all numbers are that one's. */
#pragma once

#include "analysis/profile/excerpt.h"
#include "analysis/profile/filter.h"
#include "proto/blob_table.h"

/* What the entries below begin with, and are sorted by. */
struct log_key {
	uint64_t time;
	/* A thread's number, until wait_index.h puts one there that lasts across segments. */
	uint32_t group;
};

/* A thread at some ticks: a wait's sample, or an awake thread. */
struct thread_sample {
	struct log_key key;
	uint32_t thread, stack, wait_object, count;
	/* As sample_state() gives it. */
	uint8_t state;
	bool holds_gil;
};

struct logged_wake {
	/* Its time is when the wait was first seen. */
	struct log_key key;
	uint64_t time;
	struct stream_waker waker;
};

/* A waiting sample whose time is to be blamed. */
struct counted_wait {
	uint64_t time, weight;
	/* The second is the number of all else that the sample has. */
	uint32_t count, shape;
};

struct wait_log {
	struct segment *segment;
	/* What is defined here reaches the segment at the next wait_log_flush(). */
	struct stream_writer *writer;
	/* Of uint64_t; of struct thread_sample twice; and of the last two structs. */
	GArray *ticks, *waits, *awake, *wakes, *counted;
	struct blob_table shapes;

	/* NULL between two segments of the recording. */
	struct excerpt *excerpt;
	const char *fault;
};

struct wait_log *wait_log_new(const char *kernel_release);
void wait_log_free(struct wait_log *log);

void wait_log_start_segment(struct wait_log *log, const struct segment *source);
/* After the source has taken @packet. */
void wait_log_follow(struct wait_log *log, const Profd__V1__Packet *packet);
void wait_log_end_segment(struct wait_log *log);

/* These take what has been checked. Every wait of a thread passes the first, since any may be a
 * link in a chain; the second gets what the filters leave. */
void wait_log_see(struct wait_log *log, const struct stream_sample *sample);
void wait_log_count(struct wait_log *log, const struct stream_sample *sample);
void wait_log_add_wakes(struct wait_log *log, const Profd__V1__WakeBatch *batch,
			struct time_window window);

/* False if the log's segment has passed one of a segment's limits, and is of no use. */
bool wait_log_flush(struct wait_log *log);

/* In bytes, roughly. */
size_t wait_log_size(const struct wait_log *log);

struct stream_sample wait_log_counted(const struct wait_log *log, guint index);
