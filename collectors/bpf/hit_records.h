/* Turns BPF's records and tallies of kernel events into hits, totals and losses. */
#pragma once

#include "collectors/bpf/hit_programs.h"
#include "collectors/capture.h"

struct hit_records;

/* Once the scope is read. Defines the sources, and starts the counting. Borrows both. */
struct hit_records *hit_records_start(struct hit_programs *programs, struct capture *capture);
void hit_records_free(struct hit_records *records);

/* Takes one with RECORD_IS_OF_HIT. */
void hit_records_take(struct hit_records *records, const struct stack_record *record);
/* Takes the @sample that was made of one with RECORD_IS_HIT. */
void hit_records_take_stack(struct hit_records *records, const struct stack_record *record,
			    const struct sample *sample);

/* After each drain. */
void hit_records_settle(struct hit_records *records);

/* Ends the counting, drains, and adds the system calls that are still under way. */
void hit_records_stop(struct hit_records *records);
