/* perf's samples that carry registers and a copy of the stack. */
#pragma once

#include "collectors/perf/perf_ring.h"
#include "collectors/perf/probed_code.h"

/* The most that fits a record. */
#define LARGEST_STACK_COPY 65528

void perf_attr_add_stack(struct perf_event_attr *attr, uint32_t copy_size);

/* Unwinds a record from its call chain at @word on, and fills in the registers and the stack of
 * @sample. The caller releases it. Give @raw exactly where the record has PERF_SAMPLE_RAW.
 * @probed may be NULL. */
void copied_stack_unwind(const uint64_t *word, const uint32_t **raw, struct probed_code *probed,
			 struct capture *capture, struct sample *sample);
