/* Builds the stream's packets: interns what is defined once, and gathers samples into batches.
 * One thread at a time. Text may be any bytes; the writer makes it valid UTF-8. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/names.h"
#include "proto/profd.pb-c.h"

/* Takes each finished packet, which lives only for the call.
 * Of the writer's functions it may call stream_count_loss() alone, for a batch that it drops. */
typedef void packet_handler(const Profd__V1__Packet *packet, void *data);

struct stream_kernel_event {
	const char *name;
	Profd__V1__KernelEventKind kind;
	Profd__V1__KernelEventUnit unit;
};

struct stream_settings {
	const char *collector;
	Profd__V1__Mode mode;
	uint32_t frequency;
	uint32_t max_depth;
	const char *unwind;
	/* Ends with NULL; NULL where registers are not kept. */
	const char *const *register_names;
	const char *target;
	/* Ends with NULL, or is NULL. */
	const char *const *event_groups;
	bool has_tasks;
	const struct stream_kernel_event *kernel_events;
	size_t kernel_event_count;
};

struct stream_mapping {
	const char *path;
	const uint8_t *build_id;
	size_t build_id_size;
	uint64_t code_start, code_end, code_file_offset;
	const char *problem, *runtime;
	uint64_t file_size, file_time;
};

struct stream_process {
	uint32_t pid, parent_pid, exec_count;
	uint64_t start_time;
	const char *name;
	/* Ends with NULL, or is NULL. */
	const char *const *arguments;
};

struct stream_thread {
	uint32_t process, tid;
	const char *name;
	bool holds_tasks;
};

struct stream_wait_object {
	Profd__V1__WaitKind kind;
	uint64_t address;
	const char *text, *peer;
	uint32_t peer_pid;
	bool is_uncertain;
};

struct stream_sample {
	uint64_t time, weight, ip, sp, fp;
	/* The first tick that saw this wait, or 0. */
	uint64_t wait_start;
	uint32_t thread, stack, count, system_call, label_set;
	uint32_t wait_object;
	/* How many tasks it stands for; 0 for a thread's. */
	uint32_t task_count;
	/* -1 where unknown. */
	int32_t cpu;
	Profd__V1__ThreadState state;
	Profd__V1__GilState gil;
	/* One for each of the settings' register names, or NULL for zeros. */
	const uint64_t *registers;
	/* Only of a hit. */
	uint32_t kernel_event;
	uint64_t duration, bytes;
};

struct stream_waker {
	Profd__V1__WakerKind kind;
	uint32_t thread, label_set;
	/* An outsider's. */
	uint32_t pid, name;
};

/* One entry of a WakeBatch. */
struct wake_entry {
	enum { ENTRY_TICK, ENTRY_AWAKE, ENTRY_WAKE } type;
	/* A tick has only its time; a wake also the thread that was woken, and its label set. */
	struct stream_sample sample;
	uint64_t time_since_seen;
	struct stream_waker waker;
};

#define STREAM_MAX_FIELDS 16

struct stream_field {
	const char *name;
	Profd__V1__FieldType type;
	const char *space;
};

/* Its texts must be valid UTF-8. */
struct stream_event_type {
	const char *name, *group;
	size_t field_count;
	struct stream_field fields[STREAM_MAX_FIELDS];
};

struct stream_event {
	uint64_t time;
	uint32_t type, thread, label_set;
	bool is_earlier;
	/* Strings and stacks by their numbers, reals by their bits, arrays by their lengths. */
	uint64_t fields[STREAM_MAX_FIELDS];
	/* Set only for arrays, which hold at most 262,144 elements in all. */
	const uint64_t *arrays[STREAM_MAX_FIELDS];
};

#define STREAM_ROW_KEYS 4096

/* The quick way in for a flood of events that have one thread and label set, and no arrays. A row
 * is a head, then a word for each field. A head is the nanoseconds since @time, times
 * STREAM_ROW_KEYS, plus a key. */
struct stream_rows {
	uint64_t time;
	uint32_t thread, label_set;
	/* The type for each key, or 0. */
	const uint32_t *types;
	const uint64_t *end;
};

typedef struct stream_writer stream_writer;

struct stream_writer *stream_writer_new(packet_handler *handler, void *data);
void stream_writer_free(struct stream_writer *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stream_writer, stream_writer_free)

/* Writes the header, with this host's facts. @start_time is on CLOCK_MONOTONIC. */
void stream_begin(struct stream_writer *stream, const struct stream_settings *settings,
		  uint64_t start_time);

/* Each returns the number of the equal definition, which it makes if there is none yet. */
uint32_t stream_intern_string(struct stream_writer *stream, const char *text);
uint32_t stream_intern_frame(struct stream_writer *stream, Profd__V1__FrameKind kind,
			     uint32_t mapping, uint64_t offset, bool *is_new);
uint32_t stream_intern_stack(struct stream_writer *stream, uint32_t parent, uint32_t frame);
uint32_t stream_intern_label_set(struct stream_writer *stream, const uint32_t *keys,
				 const uint32_t *values, size_t count, uint32_t span);
uint32_t stream_intern_event_type(struct stream_writer *stream,
				  const struct stream_event_type *type);

/* Each returns a new number; or, given an @id other than 0, replaces that definition. */
uint32_t stream_define_mapping(struct stream_writer *stream, const struct stream_mapping *mapping);
uint32_t stream_define_process(struct stream_writer *stream, uint32_t id,
			       const struct stream_process *process);
uint32_t stream_define_thread(struct stream_writer *stream, uint32_t id,
			      const struct stream_thread *thread);
uint32_t stream_define_wait_object(struct stream_writer *stream, uint32_t id,
				   const struct stream_wait_object *object);

void stream_add_sample(struct stream_writer *stream, const struct stream_sample *sample);
void stream_add_wake_entry(struct stream_writer *stream, const struct wake_entry *entry);
void stream_add_hit(struct stream_writer *stream, const struct stream_sample *hit);
/* A reading is its counts, if any have changed, and then its end. No hit may come between them. */
void stream_add_kernel_count(struct stream_writer *stream, const Profd__V1__KernelCount *count);
void stream_end_reading(struct stream_writer *stream, uint64_t start_time, uint64_t end_time);
void stream_add_event(struct stream_writer *stream, const struct stream_event *event);
/* Adds the rows from *@words on, up to one whose key has no type. Leaves *@words behind them, and
 * returns their number. */
size_t stream_add_rows(struct stream_writer *stream, const struct stream_rows *rows,
		       const uint64_t **words);
/* @lines: the inlined functions, innermost first, then the function that holds them. */
void stream_name_frame(struct stream_writer *stream, uint32_t frame, enum name_source source,
		       const struct source_line *lines, size_t count);
/* Losses with one unit and cause are summed until the next flush. */
void stream_count_loss(struct stream_writer *stream, Profd__V1__LossUnit unit, const char *cause,
		       uint64_t count);
void stream_add_note(struct stream_writer *stream, const char *text);

/* Hands over all that is gathered, then a watermark. A full batch is handed over unasked. */
void stream_flush(struct stream_writer *stream, uint64_t watermark);

/* Hands on a packet that another writer made. Of its own, this one then only counts losses. */
void stream_forward(struct stream_writer *stream, const Profd__V1__Packet *packet);

/* The memory that the definitions take, in bytes; and the stacks' part of that. */
size_t stream_definitions_size(const struct stream_writer *stream);
size_t stream_stacks_size(const struct stream_writer *stream);
/* Hands over all that is gathered, then drops all definitions: every number is void after it. */
void stream_reset(struct stream_writer *stream);

/* Flushes and writes the last packet. */
void stream_end(struct stream_writer *stream, uint64_t time);
