/* The keys of a dump or crash report on locks and deadlocks. */
#pragma once

#include <json.h>

#include "daemon/snapshot/snapshot.h"

/* Adds to the `threads` of @report, and sets its `deadlocks`. */
void lock_report_add(json_object *report, const struct snapshot *snapshot);
