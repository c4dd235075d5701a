/* Puts a report's locks and deadlocks into words. The text is the target's, and not yet escaped. */
#pragma once

#include <glib.h>
#include <json.h>

/* Appends what @thread waits for and holds, each behind a comma. */
void lock_text_add_state(GString *to, json_object *thread);

/* Of char *: the lines on deadlocks for the heading. */
GPtrArray *lock_text_deadlocks(json_object *report);
