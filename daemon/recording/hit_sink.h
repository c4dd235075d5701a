/* Writes the hits and totals of kernel events. */
#pragma once

#include "collectors/hits.h"
#include "daemon/recording/stream_sink.h"

/* Of struct stream_kernel_event, for the header. They borrow the names of @sources. */
GArray *hit_sink_describe(const GArray *sources);

void hit_sink_take_hit(struct sink *base, const struct hit *hit);
void hit_sink_take_totals(struct sink *base, uint64_t start, uint64_t end,
			  const struct hit_total *gains, size_t count);
