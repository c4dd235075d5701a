/* What a stream has defined since its last header or reset, under the stream's own numbers.
 * Every number in here has been checked. Entry 0 of each array stands for "none". */
#pragma once

#include "proto/stream_writer.h"

/* A filter's answer, kept so that it judges each name once. */
enum verdict { VERDICT_UNKNOWN, VERDICT_ADMITTED, VERDICT_REJECTED };

struct segment_frame {
	uint64_t offset;
	Profd__V1__FrameKind kind;
	uint32_t mapping;
	enum name_source source;
	/* A run of the segment's lines; empty until the frame is named. */
	uint32_t first_line, line_count;
};

struct segment_line {
	uint32_t function, file, line;
	uint32_t start_line;
	uint32_t signature, local_file, folded_count, maybe_folded_count;
	uint32_t traits;
};

struct segment_stack {
	uint32_t parent, frame;
	uint32_t depth : 31, is_truncated : 1;
};

struct segment_label {
	uint32_t key, value;
};

struct segment_label_set {
	/* A run of the segment's labels. */
	uint32_t first_label, label_count, span;
	enum verdict verdict;
};

struct segment_process {
	uint64_t start_time;
	uint32_t pid, parent_pid, exec_count;
	const char *name, *command;
};

struct segment_thread {
	uint32_t process, tid;
	const char *name;
	enum verdict verdict;
	bool holds_tasks;
};

struct segment {
	/* Valid UTF-8. */
	GPtrArray *strings;
	/* Of struct stream_mapping, and of the structs above. */
	GArray *mappings, *frames, *lines, *stacks, *labels, *label_sets, *processes, *threads;
	/* Of struct stream_event_type. */
	GArray *event_types;
	/* Of struct stream_wait_object. */
	GArray *wait_objects;
	/* Of the recording, or NULL. Not owned. */
	const char *kernel_release;
	GStringChunk *text;
	size_t long_text_size;
	/* Otherwise each process's command is empty. */
	bool keeps_commands;
	/* Of GStrv, by process; NULL unless they are kept. */
	GPtrArray *arguments;
};

#define SEGMENT_ENTRY(segment, kind, id) \
	(&g_array_index((segment)->kind##s, struct segment_##kind, id))

struct segment *segment_new(void);
void segment_free(struct segment *segment);

/* From now on, keeps each process's arguments whole and apart, for a copy. */
void segment_keep_arguments(struct segment *segment);
/* Its texts are the segment's, until that takes another packet. */
struct stream_process segment_describe_process(const struct segment *segment, uint32_t id);

/* Each returns NULL, or a few static words on what is wrong with its input. */
const char *segment_define(struct segment *segment, const Profd__V1__Definitions *definitions);
const char *segment_name(struct segment *segment, const Profd__V1__Names *names);
const char *segment_check_sample(const struct segment *segment, const struct stream_sample *sample);
/* @event_count is that of the header's kernel events. */
const char *segment_check_hits(const struct segment *segment, const Profd__V1__HitBatch *batch,
			       size_t event_count);
const char *segment_check_wakes(const struct segment *segment, const Profd__V1__WakeBatch *batch);

static inline const char *segment_string(const struct segment *segment, uint32_t id)
{
	return segment->strings->pdata[id];
}

/* Those of its innermost function. */
static inline uint32_t segment_traits(const struct segment *segment,
				      const struct segment_frame *frame)
{
	return frame->line_count ? SEGMENT_ENTRY(segment, line, frame->first_line)->traits : 0;
}

static inline const struct stream_event_type *segment_event_type(const struct segment *segment,
								 uint32_t id)
{
	return &g_array_index(segment->event_types, struct stream_event_type, id);
}

/* For 0, one of no kind, with address 0 and empty texts. */
static inline const struct stream_wait_object *segment_wait_object(const struct segment *segment,
								   uint32_t id)
{
	return &g_array_index(segment->wait_objects, struct stream_wait_object, id);
}

static inline const struct segment_process *segment_process_of(const struct segment *segment,
							       const struct segment_thread *thread)
{
	return &g_array_index(segment->processes, struct segment_process, thread->process);
}
