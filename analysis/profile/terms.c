/* One table for each enum, in the schema's order. */
#include "analysis/profile/terms.h"

#include <glib.h>

#define LOOK_UP(table, index, otherwise) \
	((index) < G_N_ELEMENTS(table) ? (table)[index] : (otherwise))

#define TOO_FEW_BYTES "Too few bytes were allocated for a sample; lower --alloc-interval."

const struct metric metrics[] = {
	{ "samples", UNIT_TIME, "Time", "samples", NULL, "samples", NULL, NULL },
	{ "alloc-bytes", UNIT_BYTES, "Allocations", "allocations", "alloc", "alloc_objects",
	  "alloc_space", TOO_FEW_BYTES },
	{ "live-bytes", UNIT_BYTES, "Still live at the end", "live blocks", "alloc",
	  "inuse_objects", "inuse_space", TOO_FEW_BYTES },
	{ "lock-time", UNIT_TIME, "Lock waits", "lock waits", "locks", "contentions", "delay",
	  "No thread had to wait for a mutex of libc's or a monitor. For other waits, as for "
	  "Rust's and Go's locks, use --mode wall." },
	{ "exceptions", UNIT_COUNT, "Throws", "throws", "exception", "samples", "exceptions",
	  "The program threw no exception of a kind that profd records." },
	{ "blame", UNIT_TIME, "Blame", "samples of waits", NULL, "samples", NULL,
	  "No thread waited." },
	{ 0 },
};

const char *state_name(uint32_t state)
{
	static const char *const names[] = { "running", "runnable", "sleeping", "uninterruptible",
					     "stopped", "unknown",  "gil" };
	return LOOK_UP(names, state, "unknown");
}

const char *mode_name(uint32_t mode)
{
	static const char *const names[] = { "none", "cpu", "wall" };
	return LOOK_UP(names, mode, "unknown");
}

const char *frame_kind_name(uint32_t kind)
{
	static const char *const names[] = { "native", "kernel", "jit", "interpreted",
					     "truncated" };
	return LOOK_UP(names, kind, "unknown");
}

struct term truncation_term(uint32_t truncation)
{
	static const struct term terms[TRUNCATION_COUNT] = {
		{ "unknown", "no cause was recorded" },
		{ "no_rule", "the code has neither unwind information nor a frame pointer" },
		{ "unreadable", "the stack could not be read to its end" },
		{ "too_deep", "deeper than --max-depth; raise it" },
		{ "no_mapping", "a return address lay in no known code" },
		{ "no_register", "unwinding needed a register whose value was unknown" },
	};
	return LOOK_UP(terms, truncation, terms[0]);
}

struct term loss_unit_term(uint32_t unit)
{
	static const struct term unknown = { "unknown", "unknown records" };
	static const struct term terms[] = {
		{ "samples", "samples" },
		{ "events", "events" },
		{ "process_records", "process records" },
		{ "late_records", "late records (kept)" },
		{ "cpu_nanoseconds", "unsampled CPU time" },
		{ "kernel_hits", "hits of kernel events" },
	};
	return LOOK_UP(terms, unit, unknown);
}
