/* Every thread of a live process. */
#pragma once

#include <json.h>

#include "collectors/collector.h"
#include "stacks/symbols/namer.h"

struct dump_options {
	pid_t pid;
	/* For the threads that run; NULL for the best one that stops none. */
	const struct collector_type *collector;
	struct naming_options naming;
	bool is_private;
};

/* The object that docs/crash-report.schema.json describes; release it with json_object_put().
 * Runs GLib's default main context, and needs the right to trace the process. */
json_object *dump_take(const struct dump_options *options, GError **error);
