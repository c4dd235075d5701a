/* What one or more recordings add up to: named stacks, and the time spent in each. Every view and
 * export reads this. Equal things have one number, whichever recording or segment they came from.
 * All text is valid UTF-8, and comes from the target. */
#pragma once

#include "analysis/profile/frame_view.h"
#include "analysis/profile/hit_metric.h"
#include "analysis/profile/namesakes.h"
#include "analysis/profile/sample_times.h"
#include "analysis/profile/statistics.h"
#include "analysis/profile/terms.h"
#include "base/names.h"
#include "proto/blob_table.h"

/* Keeps every sum, with half a period for rounding, within pprof's and JSON's signed numbers. */
#define PROFILE_MAX_SUM ((uint64_t)INT64_MAX)

/* The metrics of the table, those of 64 kernel events, and those of one call out of a glob. */
#define PROFILE_MAX_PARTS (METRIC_COUNT + 65 * HIT_MEASURES)

struct amount {
	/* The sum of the samples' counts, and of their weights in the metric's unit. */
	uint64_t samples, weight;
};

static inline void amount_add(struct amount *to, struct amount more)
{
	to->samples += more.samples;
	to->weight += more.weight;
}

/* The structs from here to profile_label are interned, so they have no padding.
 * Their texts are string numbers. */
struct profile_mapping {
	uint64_t code_start, code_end, code_file_offset;
	/* The module is the path's last part; the build id is in hexadecimal. */
	uint32_t path, module, build_id, problem;
	uint64_t holds_runtime;
	/* As the stream has them: only where there is no build id. */
	uint64_t file_size, file_time;
};

struct profile_function {
	/* The name is the one to show, with what tells it from its namesakes. An interpreted
	 * function's module is the end of its source file's path. */
	uint32_t name, path, module;
	/* A FrameKind. */
	uint32_t kind;
	/* As the stream has them. Rules that know a function by name go by the bare one. */
	uint32_t bare_name, signature, local_file, folded_count, maybe_folded_count;
};

struct profile_line {
	uint32_t function, file, line;
};

struct profile_frame {
	/* 0 in the kernel. */
	uint64_t offset;
	uint32_t kind, mapping;
	/* The traits are those of its innermost line. */
	uint16_t source, traits;
	/* At least 1. Innermost first: all but the last were inlined. */
	uint32_t line_count;
	struct profile_line lines[];
};

/* The FrameKind to show for a function of @kind. */
static inline uint32_t shown_kind(uint32_t kind, bool was_ever_compiled)
{
	return was_ever_compiled ? PROFD__V1__FRAME_KIND__FRAME_KIND_JIT : kind;
}

/* For each line, that at which its function is declared, or 0. They lie behind the lines. */
static inline uint32_t *profile_start_lines(const struct profile_frame *frame)
{
	return (uint32_t *)&frame->lines[frame->line_count];
}

struct profile_thread {
	uint64_t process_start_time;
	uint32_t pid, exec_count, process_name, command, tid, name;
	/* It stands for goroutines or asyncio tasks that no thread was running. */
	uint64_t holds_tasks;
};

struct profile_label {
	uint32_t key, value;
};

struct profile_wait_object {
	/* A WaitKind; its name in full; that without a peer which the filter leaves out; and the
	 * part of this which an export may share. */
	uint32_t kind, name, exported_name, shared_name;
};

/* All that samples can share, but for the stack. */
struct profile_context {
	/* The state is as sample_state() gives it, and @gil is a GilState. */
	uint32_t thread, label_set, state, system_call, gil;
	/* What it waits on, as a struct profile_wait_object; or 0. */
	uint32_t wait_object;
};

struct profile_row {
	/* Never 0: a sample without a stack has one frame that marks it as truncated. */
	uint32_t stack;
	const struct profile_context *context;
	struct amount amount;
};

struct profile_loss {
	uint32_t unit, cause;
	uint64_t count;
};

struct profile_command {
	uint32_t pid;
	/* Its arguments, with spaces between them. */
	const char *text;
};

/* The first recording's header. */
struct profile_settings {
	uint32_t collector, target, host, architecture, kernel_release, profd_version;
	uint32_t mode, frequency;
	bool has_tasks;
	/* Never 0. */
	uint64_t period;
	/* One instant: on the header's clock, and since 1970. */
	uint64_t start_time, start_unix_time;
};

/* How often frames stand in samples, leaving out the marks of truncation. */
struct name_coverage {
	double named, unnamed;
};

struct event_count {
	uint32_t name, group;
	/* Those raised during the recording, and those from before that still held. */
	uint64_t raised, earlier;
};

typedef struct profile {
	const struct metric *metric;
	/* NULL but for another tool's profile. It holds the metric. */
	struct foreign_measure *foreign;
	/* NULL but for a kernel event. It holds the metric. */
	struct hit_metric *hits;
	enum frame_view view;
	/* The globs of --hide, or NULL. */
	GPtrArray *hidden;
	struct profile_settings settings;
	uint32_t recording_count;
	/* Of all recordings together, within the filter's times. */
	uint64_t duration;
	bool was_cut;
	/* How many of the recordings asked for the events of the metric, or tell of wakes. */
	uint32_t asking_count;

	struct amount total;
	/* Before the filter. */
	struct amount recorded;
	uint64_t truncated_samples[TRUNCATION_COUNT];
	/* Of struct name_coverage, by mapping number; 0 holds the frames that have no mapping. */
	GArray *name_coverage;

	struct blob_table strings, mappings, functions, frames, threads, label_sets, contexts;
	struct blob_table wait_objects;
	/* The functions as they are shown, which changes when a namesake comes. */
	struct namesakes *namesakes;
	/* NULL until rare_functions_admit() needs it. */
	GHashTable *admitted_functions;
	/* A tree whose values are frames. A caller's number is lower than its callees'. */
	struct key_table stacks;
	/* A row's key is its context and stack; its amount has the same number. Above the context
	 * stands the number of its stacks in all views, if those are kept. */
	struct key_table rows, losses;
	/* Each entry is an array of stacks, by view. */
	struct blob_table view_stacks;
	/* What `managed` shows of the rows without such an entry; 0 where no switch is needed. */
	uint32_t unmanaged_stack;
	/* Set only in a shallow copy that shows another view: each row's stack. */
	const uint32_t *row_stacks;
	GArray *amounts, *loss_counts;
	/* The wide half of each key is a string number. */
	struct key_table notes;
	/* Of the processes that have rows: a string number and a pid. */
	struct key_table commands;
	struct sample_times sample_times;
	/* NULL in a brief profile, and for any metric but samples. */
	struct activity *activity;
	/* The filter's times since 1970, where one was given as a time of day; otherwise 0. */
	uint64_t from_unix_time, to_unix_time;
	/* Whether a timeline or a copy has a span or the like to show, though no event may count.
	 */
	bool has_marks;

	/* The other metrics, each a profile of rows alone. See profile_part(). From METRIC_COUNT on
	 * they are the kernel's events, each with its measures in a row. */
	struct profile *parts[PROFILE_MAX_PARTS];
	size_t part_count;
	/* Before the filter. */
	uint64_t recorded_events, recorded_hits;
	/* The wide half of each key is a name; its struct event_count has the same number. */
	struct key_table event_names;
	GArray *event_counts;
	struct statistics spans, counters, exception_types;
	/* Of struct slow_span and of struct long_wait: see outliers.h. */
	GArray *slowest_spans, *long_waits;
	uint64_t unfinished_waits;
	/* The sampled allocations that stand for more bytes than their own. */
	uint64_t estimating_samples;
	struct runtime_summary *runtime;

	/* Set only in a redaction's view: texts by string number, and whether an export is to list
	 * the commands. */
	GHashTable *replaced_strings;
	bool shows_commands;
	/* Set only in the view of an export that is to hold source text. */
	struct code_finder *finder;
} profile;

struct profile *profile_new(void);
void profile_free(struct profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(profile, profile_free)

/* Chooses what the rows measure, before any is added. */
void profile_set_metric(struct profile *profile, const struct metric *metric);

/* Where the rows of a metric from events are: in @profile if it is the chosen one, else apart. */
static inline struct profile *profile_part(const struct profile *profile, size_t metric)
{
	return profile->parts[metric] ?: (struct profile *)profile;
}

/* Makes @profile itself measure a kernel event, before any row is added. Takes @metric. */
void profile_set_hit_metric(struct profile *profile, struct hit_metric *metric);

static inline bool profile_has_kernel_events(const struct profile *profile)
{
	return profile->part_count > METRIC_COUNT;
}

/* Whether some of its weights are those of sampled blocks, which stand for others. */
static inline bool profile_is_estimate(const struct profile *profile)
{
	return profile->metric->unit == UNIT_BYTES && profile->estimating_samples;
}

/* Adds to what was recorded before the filter. False, adding nothing, past the limit on sums. */
bool profile_record(struct profile *profile, struct amount amount);

uint32_t profile_intern_event(struct profile *profile, const char *name, const char *group);

static inline struct event_count *profile_event(const struct profile *profile, uint32_t id)
{
	return &g_array_index(profile->event_counts, struct event_count, id);
}

uint64_t profile_event_total(const struct profile *profile);
/* Of struct event_count, the most frequent first. */
GArray *profile_rank_events(const struct profile *profile);

/* Makes @text valid UTF-8. The empty string is 0. */
uint32_t profile_intern_string(struct profile *profile, const char *text);
/* Returns the row's number. @view_stacks has its stack in each view, or is NULL. */
uint32_t profile_add_row(struct profile *profile, const struct profile_context *context,
			 uint32_t stack, const uint32_t *view_stacks, struct amount amount);
void profile_add_loss(struct profile *profile, uint32_t unit, const char *cause, uint64_t count);
void profile_add_note(struct profile *profile, const char *text);
/* @command is a string number. */
void profile_add_command(struct profile *profile, uint32_t pid, uint32_t command);

/* Rows, losses, notes and commands are numbered from 1 to their table's count. */
struct profile_row profile_row(const struct profile *profile, uint32_t id);
struct profile_loss profile_loss(const struct profile *profile, uint32_t id);
const char *profile_note(const struct profile *profile, uint32_t id);
struct profile_command profile_command(const struct profile *profile, uint32_t id);
/* NULL and a @count of 0 for set 0. */
const struct profile_label *profile_labels(const struct profile *profile, uint32_t id,
					   size_t *count);

uint64_t profile_lost(const struct profile *profile, Profd__V1__LossUnit unit);
/* The lost samples, events or hits, as the metric has it. */
uint64_t profile_lost_of_metric(const struct profile *profile);
uint64_t profile_truncated_samples(const struct profile *profile);
struct name_coverage profile_name_coverage(const struct profile *profile);

/* Turns weights into the whole COUNTs of an export. It carries each remainder on, so the counts
 * add up to the same total in any order or grouping. */
struct counter {
	uint64_t period, weight, count;
};

struct counter profile_counter(const struct profile *profile);
uint64_t counter_take(struct counter *counter, uint64_t weight);

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
	const char *replaced =
		profile->replaced_strings
			? g_hash_table_lookup(profile->replaced_strings, GUINT_TO_POINTER(id))
			: NULL;
	return replaced ?: id ? blob_table_get(&profile->strings, id)->data : "";
}

static inline const struct profile_mapping *profile_mapping(const struct profile *profile,
							    uint32_t id)
{
	static const struct profile_mapping none;
	return id ? (const void *)blob_table_get(&profile->mappings, id)->data : &none;
}

static inline const struct profile_function *profile_function(const struct profile *profile,
							      uint32_t id)
{
	return namesakes_function(profile->namesakes, id);
}

static inline const struct profile_frame *profile_frame(const struct profile *profile, uint32_t id)
{
	return (const void *)blob_table_get(&profile->frames, id)->data;
}

static inline const struct profile_thread *profile_thread(const struct profile *profile,
							  uint32_t id)
{
	return (const void *)blob_table_get(&profile->threads, id)->data;
}

static inline bool profile_row_is_of_tasks(const struct profile *profile, struct profile_row row)
{
	return row.context->thread && profile_thread(profile, row.context->thread)->holds_tasks;
}

static inline uint32_t profile_stack_frame(const struct profile *profile, uint32_t stack)
{
	return profile->stacks.keys[stack].wide;
}

static inline uint32_t profile_stack_parent(const struct profile *profile, uint32_t stack)
{
	return profile->stacks.keys[stack].narrow;
}
