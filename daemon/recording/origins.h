/* Chooses samples by where they come from, and labels them with it: host, unit, container, uid. */
#pragma once

#include "collectors/sample.h"
#include "proto/stream_writer.h"

#define HOST_LABEL "host"
#define UNIT_LABEL "unit"
#define CONTAINER_LABEL "container"
/* Only on samples that this user may see. No program can set it on its own. */
#define OWNER_LABEL "uid"

/* Lists that end with NULL. A sample must match one entry of any, unless all are empty. */
struct origin_choice {
	/* Globs. A slice takes all units in it. */
	char **units;
	/* Paths as /proc/PID/cgroup shows them, with all below. */
	char **cgroups;
	/* Globs for the name that ps shows. */
	char **programs;
};

struct origins;

/* The lists must outlive the result. @cgroup_mount is that of the samples' hierarchy, or NULL. */
struct origins *origins_new(struct origin_choice choice, const char *cgroup_mount);
void origins_free(struct origins *origins);

bool origins_admit(struct origins *origins, const char *program, struct origin origin);

/* The number of @sample's own labels together with those of its origin. */
uint32_t origins_label_set(struct origins *origins, struct stream_writer *stream,
			   const struct sample *sample);
