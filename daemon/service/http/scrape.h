/* What the HTTP worker asks of the supervisor. Each call blocks its own thread alone. */
#pragma once

#include "analysis/profile/frame_view.h"
#include "daemon/control/wire.h"

struct scrape {
	uint64_t duration;
	enum sampling_mode mode;
	/* Of uint32_t, and of char *. Either may be empty. */
	GArray *pids;
	GPtrArray *units;
	/* Even those that would make too many series in a store. */
	bool has_all_labels;
	enum frame_view view;
};

/* Its status has a tally and a history. */
Profd__V1__Reply *scrape_status(GError **error);

/* Waits out the duration, and returns a memfd with a gzipped pprof profile, or -1. Gives up once
 * the socket @client has hung up. */
int scrape_profile(const struct scrape *scrape, int client, GError **error);
