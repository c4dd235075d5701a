/* Names frames on a thread of its own, so that slow symbols never hold back the drain.
 * All functions here belong to one other thread, and only namer_wait() blocks. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/stream_writer.h"
#include "stacks/frame.h"

struct naming_options {
	/* Ends with NULL, or is NULL. */
	const char *const *symbol_folders;
	bool leave_out_inlined;
	/* Borrowed from one who opened it while it had the right; or NULL. */
	struct kernel_printer *kernel_printer;
};

typedef struct namer namer;

struct namer *namer_new(const struct naming_options *options);
/* Drops what is still unnamed. Call it before the frames' images go. */
void namer_free(struct namer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(namer, namer_free)

/* Queues @frame under its number in the stream. Every frame gets a name, if only a made-up one. */
void namer_ask(struct namer *namer, uint32_t frame_id, const struct frame *frame);

/* The stream was reset, so a file's problem is noted again with its next frame. */
void namer_count_reset(struct namer *namer);

/* Hands the queue to the naming thread, and writes the names and notes that are ready. */
void namer_exchange(struct namer *namer, struct stream_writer *stream);

/* The same, for a caller that has no stream. The texts in @answers live as long as @namer. */
struct answers;
typedef void answers_handler(const struct answers *answers, void *data);
void namer_exchange_with(struct namer *namer, answers_handler *handler, void *data);

/* Waits up to @timeout_us for the naming thread. True once all that it was handed is ready.
 * A frame is named at once from what this machine has, and again after a download. That may take
 * minutes, so call namer_exchange() even where this gives false. */
bool namer_wait(struct namer *namer, int64_t timeout_us);
