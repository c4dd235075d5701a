/* A recording's part in crash reports: it takes each crash that an agent offers, starts a reporter,
 * and saves its own last seconds beside the report. It runs on GLib's default main loop. */
#pragma once

#include "daemon/recording/recording.h"

struct crash_watch;

/* The arguments must outlive it. Call it before the agents are attached to. */
struct crash_watch *crash_watch_new(struct recording *recording,
				    const struct recording_options *options,
				    struct capture *capture);

/* Waits for the reports that are under way, which takes a bounded time. */
void crash_watch_free(struct crash_watch *watch);
