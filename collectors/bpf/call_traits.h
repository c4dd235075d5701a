/* What BPF must know of each system call that is asked for. */
#pragma once

#include "collectors/bpf/hit_shared.h"
#include "collectors/events/kernel_event.h"

/* Fills in the calls of @settings, and gives each the next tally. */
void call_traits_fill(struct hit_settings *settings, const struct kernel_events *events);
