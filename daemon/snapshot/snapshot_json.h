/* A snapshot as the object that docs/crash-report.schema.json describes. */
#pragma once

#include <json.h>

#include "daemon/snapshot/snapshot.h"

/* Rises when a key goes or changes its meaning, and when the hashes change. */
#define REPORT_PROTOCOL_VERSION 1

/* Has every required key, with the process and its memory filled in. @kind is "dump" or "crash".
 * @is_private leaves out paths, arguments and messages. */
json_object *snapshot_json_new(const struct snapshot *snapshot, const char *kind, bool is_private);

/* Sets or replaces the threads, modules, hashes and notes, with the names that there are. */
void snapshot_json_set_threads(json_object *report, const struct snapshot *snapshot,
			       bool is_private);

/* Sets `signal`, `signal_number`, `signal_code`, `fault_address` and `sender_pid`. */
void snapshot_json_set_signal(json_object *object, const struct signal_facts *signal);

/* For a target's text, which may be any bytes. NULL becomes null. */
void snapshot_json_set_text(json_object *object, const char *key, const char *text);

/* Lives until @report changes. */
const char *snapshot_json_spell(json_object *report);
