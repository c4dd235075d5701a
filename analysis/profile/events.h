/* What an observer, which sums one kind of events into a profile, is given and must provide. */
#pragma once

#include "analysis/profile/tallies.h"

/* What an observer may look at. It belongs to the builder. */
struct event_scene {
	struct profile *profile;
	const struct filter *filter;
	enum profile_detail detail;
	struct segment *segment;
	struct time_window window;
	struct open_marks *open_marks;
	struct blob_table *processes;
};

/* An event whose numbers are all checked. */
struct seen_event {
	const struct stream_event *event;
	const struct stream_event_type *type;
	/* Whether it passes the filters. An observer hears the others too, since a later event may
	 * need them. */
	bool is_admitted;
};

/* One kind of sum over events. To add one, write its file and add a row to the table in
 * builder/event_follower.c.
 */
struct event_observer {
	/* NULL, with the last two, for one whose only state is the scene. */
	void *(*start)(const struct event_scene *scene);
	/* Asked once for each type that a segment defines: 0 to hear none of its events, else a
	 * number of the observer's own, which comes back with each. Check the type's fields here.
	 */
	unsigned (*classify)(const struct event_scene *scene, const struct stream_event_type *type);
	/* Returns NULL, or a few static words on what is wrong with the stream. */
	const char *(*take)(void *state, unsigned class, const struct seen_event *seen);
	/* The segment ends, or the profile is about to be read. May be NULL. */
	void (*settle)(void *state);
	void (*free)(void *state);
};

/* Counts throws by type, and by stack into the metric exceptions. */
extern const struct event_observer exception_observer;
/* Reads the events of managed runtimes into a profile's runtime_summary. */
extern const struct event_observer runtime_observer;

/* Whether @type is called @name and its fields begin with @count of the given types. */
bool event_type_is(const struct stream_event_type *type, const char *name, size_t count, ...);
#define FIELD_TYPE(name) PROFD__V1__FIELD_TYPE__FIELD_TYPE_##name

/* Whether events of @type name the handle in their first field. Looks only at the fields' types. */
bool event_type_names_handle(const struct stream_event_type *type);

/* The index of the field called @name that has @field_type, or -1. */
int event_type_field(const struct stream_event_type *type, const char *name,
		     Profd__V1__FieldType field_type);

/* A number for the process of @thread that holds across segments. */
uint32_t event_scene_process(const struct event_scene *scene, uint32_t thread);

/* Whether the time of @event passes the filters: the window, and its thread's slow spans. */
bool event_scene_holds(const struct event_scene *scene, const struct stream_event *event);

/* A mark on @thread, without its times. */
struct mark event_scene_describe(const struct event_scene *scene, uint32_t thread,
				 enum mark_kind kind, const char *name);

/* In a timed profile, keeps the part of a mark that passes the filters, on the thread of @seen;
 * else gives NULL. @start and @end are on the recording's clock. */
struct mark *event_scene_mark(const struct event_scene *scene, const struct seen_event *seen,
			      enum mark_kind kind, const char *name, uint64_t start, uint64_t end);
