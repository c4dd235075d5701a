/* perf's records of mappings, forks, execs, names and exits. */
#pragma once

#include <linux/perf_event.h>

#include "stacks/target/process_table.h"

/* Passes over records of other types. */
void process_record_apply(struct process_table *table, const struct perf_event_header *record,
			  uint64_t time);
