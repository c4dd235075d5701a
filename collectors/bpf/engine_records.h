/* The host's side of the engines in BPF: tells it of them, and takes the frames that it finds. */
#pragma once

#include "collectors/bpf/sampler.h"
#include "collectors/bpf/shared.h"
#include "collectors/capture.h"

struct engine_records;

/* The arguments must outlive it. It looks for the engines of the processes that are known. */
struct engine_records *engine_records_new(struct capture *capture, struct sampler *sampler);
void engine_records_free(struct engine_records *records);

/* A record with RECORD_IS_OF_ENGINE. */
void engine_records_take(struct engine_records *records, const struct stack_record *record);
/* Gives @thread the frames that came ahead of @record, if any. Good until the next take. */
void engine_records_fill(struct engine_records *records, const struct stack_record *record,
			 struct thread_capture *thread);

/* After each drain. */
void engine_records_publish(struct engine_records *records);
