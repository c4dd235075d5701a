/* Keeps only what the reader's join needs: labels only where they say whose a thread is. */
#include "daemon/recording/wake_sink.h"

#include "daemon/recording/origins.h"

static uint32_t origin_labels(struct stream_sink *sink, const struct sample *sample)
{
	return sink->origins ? origins_label_set(sink->origins, sink->stream, sample) : 0;
}

void wake_sink_take_tick(struct sink *base, uint64_t time)
{
	stream_add_wake_entry(((struct stream_sink *)base)->stream,
			      &(struct wake_entry){ .type = ENTRY_TICK, .sample.time = time });
}

void wake_sink_take_awake(struct sink *base, const struct sample *sample)
{
	struct stream_sink *sink = (struct stream_sink *)base;
	struct wake_entry entry = { .type = ENTRY_AWAKE,
				    .sample = stream_sink_place(sink, sample) };
	entry.sample.label_set = origin_labels(sink, sample);
	stream_add_wake_entry(sink->stream, &entry);
}

void wake_sink_take_wake(struct sink *base, const struct wake *wake)
{
	struct stream_sink *sink = (struct stream_sink *)base;
	struct wake_entry entry = {
		.type = ENTRY_WAKE,
		.sample = { .time = wake->woken.time,
			    .thread = stream_sink_thread(sink, wake->woken.thread),
			    .label_set = origin_labels(sink, &wake->woken) },
		.time_since_seen = wake->woken.time - MIN(wake->seen_time, wake->woken.time),
		.waker.kind = (Profd__V1__WakerKind)wake->kind,
	};
	if (wake->kind == WAKER_THREAD) {
		entry.waker.thread = stream_sink_thread(sink, wake->waker.thread);
		entry.waker.label_set = origin_labels(sink, &wake->waker);
	} else if (wake->kind == WAKER_OUTSIDER) {
		entry.waker.pid = wake->outsider_pid;
		entry.waker.name = stream_intern_string(sink->stream, wake->outsider_name);
	}
	stream_add_wake_entry(sink->stream, &entry);
}
