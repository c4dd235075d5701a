/* Keeps the probes that are not everywhere planted in each process of the scope. */
#pragma once

#include "collectors/bpf/hit_programs.h"
#include "collectors/capture.h"

struct probe_planter;

/* Returns once the present processes have them. Borrows both. One that @replaces returns at once:
 * it plants the other probes, and then removes those from the processes outside the scope. */
struct probe_planter *probe_planter_new(const struct hit_programs *hits, struct capture *capture,
					bool replaces);
/* After each drain. It leaves the slow work to a thread. */
void probe_planter_follow(struct probe_planter *planter);
/* Plants no more, and says which processes were not probed from their start. */
void probe_planter_finish(struct probe_planter *planter);
void probe_planter_free(struct probe_planter *planter);
