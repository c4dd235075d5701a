/* The naming thread's work: names frames from files and the kernel, and keeps each file's tables
 * open. */
#pragma once

#include <stdatomic.h>

#include "stacks/frame.h"
#include "stacks/symbols/downloader.h"
#include "stacks/symbols/name_pool.h"
#include "stacks/symbols/namer.h"

struct question {
	uint32_t frame_id;
	struct frame frame;
	/* How often the namer had been reset. */
	uint32_t resets;
	/* As the option, for this frame's image alone. */
	bool leaves_out_inlined;
};

/* All texts lie in the resolver's pool. */
struct answers {
	/* Of struct name_answer, which own their lines. */
	GArray *names;
	GPtrArray *notes;
	/* How many questions or downloads these settle, and the downloads that they started. */
	size_t finished, downloads;
};

struct resolver_setup {
	const struct naming_options *options;
	struct name_pool *pool;
	/* NULL where there is no server. */
	struct downloader *downloader;
	/* Once set, questions are dropped. */
	const atomic_bool *is_stopping;
};

typedef struct frame_resolver frame_resolver;

/* What @setup points to must outlive the result. */
struct frame_resolver *frame_resolver_new(const struct resolver_setup *setup);
void frame_resolver_free(struct frame_resolver *resolver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(frame_resolver, frame_resolver_free)

/* All of @questions share one image, or have none. */
void frame_resolver_answer(struct frame_resolver *resolver, const struct question *questions,
			   size_t count, struct answers *answers);

/* Answers @job's questions with its kernel_name. */
void frame_resolver_take_kernel_name(struct frame_resolver *resolver, const struct naming_job *job,
				     struct answers *answers);

/* Answers again for the frames that waited for @download. */
void frame_resolver_take_download(struct frame_resolver *resolver,
				  const struct naming_job *download, struct answers *answers);
