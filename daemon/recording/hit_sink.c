/* A source's number in the stream is one more than the capture's. */
#include "daemon/recording/hit_sink.h"

#include "proto/stream_format.h"

_Static_assert(MOST_HIT_SOURCES <= STREAM_MAX_KERNEL_EVENTS, "readers take all of them");

GArray *hit_sink_describe(const GArray *sources)
{
	GArray *events = g_array_new(FALSE, FALSE, sizeof(struct stream_kernel_event));
	for (guint i = 0; i < sources->len; i++) {
		const struct hit_source *source = &g_array_index(sources, struct hit_source, i);
		struct stream_kernel_event event = {
			.name = source->name, .kind = (Profd__V1__KernelEventKind)source->kind
		};
		if (source->counts_nanoseconds)
			event.unit = PROFD__V1__KERNEL_EVENT_UNIT__KERNEL_EVENT_UNIT_NANOSECONDS;
		g_array_append_val(events, event);
	}
	return events;
}

void hit_sink_take_hit(struct sink *base, const struct hit *hit)
{
	struct stream_sink *sink = (struct stream_sink *)base;
	struct stream_sample written = stream_sink_sample(sink, &hit->sample);
	written.kernel_event = hit->source + 1;
	written.duration = hit->duration;
	written.bytes = hit->bytes;
	stream_add_hit(sink->stream, &written);
}

void hit_sink_take_totals(struct sink *base, uint64_t start, uint64_t end,
			  const struct hit_total *gains, size_t count)
{
	struct stream_writer *stream = ((struct stream_sink *)base)->stream;
	for (const struct hit_total *gain = gains; count--; gain++) {
		Profd__V1__KernelCount message = PROFD__V1__KERNEL_COUNT__INIT;
		message.kernel_event = gain->source + 1;
		message.system_call = stream_intern_string(stream, gain->system_call);
		message.count = gain->count;
		message.duration = gain->duration;
		message.bytes = gain->bytes;
		message.time_enabled = gain->time_enabled;
		message.time_running = gain->time_running;
		message.cost = gain->cost;
		stream_add_kernel_count(stream, &message);
	}
	stream_end_reading(stream, start, end);
}
