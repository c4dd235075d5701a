/* A queue of chunks, and the thread that empties it. */
#include "daemon/recording/output_spool.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/text/fatal.h"

struct chunk {
	GByteArray *bytes;
	bool is_flood;
};

struct spool {
	struct destination *destination;
	struct encoder *encoder;
	/* Of struct chunk; the spool's own address ends it. */
	GAsyncQueue *queue;
	/* The one that is being written. */
	struct chunk *chunk;
	pthread_t thread;
	bool is_joined;
	_Atomic size_t backlog;
	_Atomic uint64_t written;
	/* Set once, by the thread. */
	GError *_Atomic failure;
};

static void chunk_free(struct chunk *chunk)
{
	g_byte_array_unref(chunk->bytes);
	g_free(chunk);
}

static gboolean write_chunk(struct spool *spool, const struct chunk *chunk, GError **error)
{
	encoder_hurry(spool->encoder, chunk->is_flood);
	encoder_write(spool->encoder, chunk->bytes->data, chunk->bytes->len);
	return encoder_flush(spool->encoder, error) &&
	       destination_publish(spool->destination, error);
}

static void *run(void *data)
{
	struct spool *spool = data;
	GError *failure = NULL;
	for (void *next; (next = g_async_queue_pop(spool->queue)) != spool;) {
		spool->chunk = next;
		if (!failure && !write_chunk(spool, spool->chunk, &failure))
			spool->failure = failure;
		spool->backlog -= spool->chunk->bytes->len;
		spool->written = encoder_size(spool->encoder);
		g_clear_pointer(&spool->chunk, chunk_free);
	}
	if (!failure && !encoder_finish(spool->encoder, &failure))
		spool->failure = failure;
	spool->written = encoder_size(spool->encoder);
	return NULL;
}

struct spool *spool_new(struct destination *destination, struct encoder *encoder)
{
	struct spool *spool = g_new0(struct spool, 1);
	spool->destination = destination;
	spool->encoder = encoder;
	spool->queue = g_async_queue_new();

	/* The thread inherits this mask, which also turns SIGPIPE and SIGXFSZ into errors. */
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&spool->thread, NULL, run, spool);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code) {
		fatal_exit_if_memory_is_short();
		spool->is_joined = true;
		spool->failure = g_error_new(G_FILE_ERROR, g_file_error_from_errno(code),
					     "cannot start a thread for the output: %s.\n"
					     "Raise `ulimit -u`, or the cgroup's limit on tasks.",
					     g_strerror(code));
	}
	return spool;
}

static void join(struct spool *spool)
{
	if (spool->is_joined)
		return;
	g_async_queue_push(spool->queue, spool);
	pthread_join(spool->thread, NULL);
	spool->is_joined = true;
}

void spool_abandon(struct spool *spool)
{
	/* It takes effect in the write() that the thread is stuck in, which holds no lock. */
	if (!spool->is_joined)
		pthread_cancel(spool->thread);
	join(spool);
}

void spool_free(struct spool *spool)
{
	join(spool);
	g_clear_pointer(&spool->chunk, chunk_free);
	for (void *next; (next = g_async_queue_try_pop(spool->queue));)
		if (next != spool)
			chunk_free(next);
	g_async_queue_unref(spool->queue);
	GError *failure = spool->failure;
	g_clear_error(&failure);
	g_free(spool);
}

void spool_push(struct spool *spool, GByteArray *chunk, bool is_flood)
{
	spool->backlog += chunk->len;
	g_async_queue_push(spool->queue,
			   g_memdup2(&(struct chunk){ chunk, is_flood }, sizeof(struct chunk)));
}

size_t spool_backlog(struct spool *spool)
{
	return spool->backlog;
}

uint64_t spool_written(struct spool *spool)
{
	return spool->written;
}

gboolean spool_check(struct spool *spool, GError **error)
{
	const GError *failure = spool->failure;
	if (failure)
		g_propagate_error(error, g_error_copy(failure));
	return !failure;
}

gboolean spool_finish(struct spool *spool, GError **error)
{
	join(spool);
	return spool_check(spool, error);
}
