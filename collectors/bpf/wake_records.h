/* Passes on what BPF tells of the end of a wait. */
#pragma once

#include "collectors/bpf/shared.h"
#include "collectors/capture.h"

/* @woken has the thread, the time and the origin of @record. */
void wake_records_take(struct capture *capture, const struct sample *woken,
		       const struct wake_record *record);
