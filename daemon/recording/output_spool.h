/* Compresses and writes the stream on a thread of its own, so that the drain waits for neither. */
#pragma once

#include "analysis/output/encoder.h"

typedef struct spool spool;

/* Borrows both until it is freed. The destination is published after the first chunk. */
struct spool *spool_new(struct destination *destination, struct encoder *encoder);
/* Waits for the queued chunks to be written. */
void spool_free(struct spool *spool);

/* Takes @chunk. It is flushed by itself, so it is readable even if profd is killed next.
 * A flood of events is compressed in a hurry. */
void spool_push(struct spool *spool, GByteArray *chunk, bool is_flood);

/* The bytes that wait, and those that have reached the destination. */
size_t spool_backlog(struct spool *spool);
uint64_t spool_written(struct spool *spool);

/* FALSE once a write has failed. Later chunks are then thrown away. */
gboolean spool_check(struct spool *spool, GError **error);

/* Gives up on what is queued, so that nothing later waits for a reader that has stopped. */
void spool_abandon(struct spool *spool);

/* Writes what is queued and closes the destination. Nothing may be pushed afterwards. */
gboolean spool_finish(struct spool *spool, GError **error);
