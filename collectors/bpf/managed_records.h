/* The host's share of BPF's reading of runtimes: it keeps the functions and the frames that come
 * ahead of a stack's record, and tells BPF of the runtimes that it has not found by itself. */
#pragma once

#include "collectors/bpf/sampler.h"
#include "collectors/bpf/shared.h"
#include "collectors/capture.h"

struct managed_records;

struct managed_records *managed_records_new(struct capture *capture, const struct sampler *sampler);
void managed_records_free(struct managed_records *records);

/* Before sampling begins: a forked process that waits may have none of the loader's tables in
 * memory, and nor will its own forks. */
void managed_records_tell_of_scope(struct managed_records *records);
/* For a process that is known to have one. */
void managed_records_tell(struct managed_records *records, struct process *process);

/* For a record with RECORD_IS_CODE or RECORD_IS_MANAGED. */
void managed_records_take(struct managed_records *records, const struct stack_record *record);
/* Gives @thread what came ahead of its @record. That is good until the next record is taken. */
void managed_records_fill(struct managed_records *records, const struct stack_record *record,
			  struct thread_capture *thread);

/* After each drain. True if BPF has learnt of a runtime since the last call. */
bool managed_records_settle(struct managed_records *records);
