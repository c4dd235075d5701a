/* Makes a stack of what the BPF walk sent. */
#pragma once

#include "collectors/bpf/engine_records.h"
#include "collectors/bpf/managed_records.h"
#include "collectors/bpf/rule_uploader.h"
#include "collectors/bpf/shared.h"

/* Checks the frames that the kernel found, finishes the walk if it could not, and tells @uploader
 * what it lacked. */
struct stack *record_stack(const struct stack_record *record, struct capture *capture,
			   struct process *process, struct rule_uploader *uploader,
			   struct managed_records *managed, struct engine_records *engines);
