/* Every thread of a process, live or in a core file. */
#pragma once

#include <json.h>

#include "collectors/collector.h"
#include "stacks/symbols/namer.h"

struct dump_options {
	pid_t pid;
	/* For the threads that run; NULL for the best one that stops none. */
	const struct collector_type *collector;
	/* For one who may not trace: a wall-clock collector, open for @sampling, which then gives
	 * all threads. The dump frees it. */
	struct collector *sampler;
	const struct sampling_options *sampling;
	/* The path of a core file, which takes the place of all above; or NULL. */
	const char *core;
	struct naming_options naming;
	bool is_private;
	/* Also the goroutines and asyncio tasks that no thread is running. */
	bool reads_tasks;
};

/* The object that docs/crash-report.schema.json describes; release it with json_object_put().
 * Runs GLib's default main context. */
json_object *dump_take(const struct dump_options *options, GError **error);
