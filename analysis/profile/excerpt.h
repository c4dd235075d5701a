/* Copies chosen samples and events from a segment to a writer, with the definitions that they use
 * and no others. */
#pragma once

#include "analysis/profile/segment.h"

struct filter;
typedef struct excerpt excerpt;

/* Borrows both. @segment may grow meanwhile; @stream must not be reset.
 * @is_for_owner makes an ordinary user's part of a whole host: one frame without an address stands
 * for each run of the kernel's, a process has neither parent nor arguments, and a wait has no peer,
 * which may be another's process. */
struct excerpt *excerpt_new(const struct segment *segment, struct stream_writer *stream,
			    bool is_for_owner);
void excerpt_free(struct excerpt *excerpt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(excerpt, excerpt_free)

/* From now on a wait has no peer that @filter leaves out. Borrows it. */
void excerpt_filter_peers(struct excerpt *excerpt, const struct filter *filter);

/* Each takes the segment's numbers, which have been checked. */
void excerpt_add_sample(struct excerpt *excerpt, const struct stream_sample *sample);
void excerpt_add_kernel_count(struct excerpt *excerpt, Profd__V1__KernelCount count);
void excerpt_add_event(struct excerpt *excerpt, const struct stream_event *event);
void excerpt_add_wake_entry(struct excerpt *excerpt, const struct wake_entry *entry);
/* These only define what it uses, and return it with the writer's numbers. */
struct stream_sample excerpt_copy_sample(struct excerpt *excerpt,
					 const struct stream_sample *sample);
struct wake_entry excerpt_copy_wake_entry(struct excerpt *excerpt, const struct wake_entry *entry);

/* The writer's number for the segment's thread @id. */
uint32_t excerpt_thread(struct excerpt *excerpt, uint32_t id);
/* The writer's number for a thread that has the process of the segment's @thread, but no id and no
 * name. It raises what a thread that was left out did for the others. */
uint32_t excerpt_anonymous_thread(struct excerpt *excerpt, uint32_t thread);
/* The same as excerpt_add_event(), but raised by the writer's @thread. */
void excerpt_add_event_as(struct excerpt *excerpt, const struct stream_event *event,
			  uint32_t thread);

/* After the segment has taken @packet: notes what it renames or defines again. */
void excerpt_follow(struct excerpt *excerpt, const Profd__V1__Packet *packet);
/* Writes those changes, for what has been copied. */
void excerpt_catch_up(struct excerpt *excerpt);
