/* A runtime's calls and compiles that are under way at a part's start. The copy gets their
 * beginnings as earlier events, or a reader would pass over their ends. */
#pragma once

#include "analysis/export/part_events.h"
#include "analysis/profile/events.h"

enum call_role { CALL_NONE, CALL_ENTER, CALL_LEAVE, COMPILE_BEGIN, COMPILE_END };

enum call_role call_role_of(const struct stream_event_type *type);

struct part_calls;

/* Hears of each method that the copy comes to use, in the process of the event in hand. */
typedef void method_handler(uint64_t method, void *data);

struct part_calls *part_calls_new(const struct part_scene *scene);
void part_calls_free(struct part_calls *calls);

/* Before the caller writes the event, if that is admitted. @process is a number that holds across
 * segments. */
void part_calls_take(struct part_calls *calls, enum call_role role, const struct seen_event *seen,
		     uint32_t process, method_handler *handler, void *data);
