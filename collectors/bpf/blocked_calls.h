/* The system calls that were under way when the counting ended, and so never became hits. */
#pragma once

#include "collectors/bpf/hit_shared.h"
#include "collectors/capture.h"

/* @sample has no stack if the call has returned meanwhile. */
typedef void blocked_call_handler(void *data, const struct blocked_call *call,
				  const struct sample *sample);

/* Runs @program, which lists them, and reads each stack where it lies. The samples get @time. */
void blocked_calls_read(int program, struct capture *capture, uint64_t time,
			blocked_call_handler *handler, void *data);
