/* The kernel's sources of perf events (PMUs), as sysfs describes them. */
#pragma once

#include "collectors/events/kernel_event.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* The number for perf_event_attr; -1 where there is no such PMU. */
int64_t pmu_type(const char *folder, const char *pmu);

/* Sets the kind, type and configs of @event from "NAME", "PMU/NAME/" or "PMU/TERM=VALUE,.../". */
bool pmu_find_event(const char *folder, const char *text, struct kernel_event *event);

/* Appends "PMU/NAME/" for each named event, as a new string. */
void pmu_list_events(const char *folder, GPtrArray *names);

/* The sorted names in the folder at @path under the descriptor @base; empty where there is none. */
GPtrArray *folder_list(int base, const char *path);
