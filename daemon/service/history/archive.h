/* Writes a stream into segments, one for each header. What a full disk refuses waits in memory,
 * up to a bound; past that it is dropped, and counted in the next segment. */
#pragma once

#include <stdbool.h>

#include "daemon/job.pb-c.h"
#include "proto/stream_format.h"

struct archive;

/* Borrows both. */
struct archive *archive_new(int folder, const Profd__Worker__Keeping *keeping);
void archive_free(struct archive *archive);

/* @bytes are @packet with its tag and length, and hold @samples. All up to a watermark is then on
 * the disk. Returns how many earlier samples it has had to drop. */
uint64_t archive_add(struct archive *archive, const Profd__V1__Packet *packet,
		     const GByteArray *bytes, uint64_t samples);

/* Whether it is time for the next header. */
bool archive_wants_header(const struct archive *archive);

/* The error number that keeps it from writing, or 0. */
int archive_failure(const struct archive *archive);
