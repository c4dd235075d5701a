/* The one way from a frame of any kind to its name. Files are read on a thread of its own, so that
 * slow symbols never hold back the drain. All functions here belong to one other thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/names.h"
#include "stacks/frame.h"

struct jit_store;

struct naming_options {
	/* Ends with NULL, or is NULL. */
	const char *const *symbol_folders;
	bool leave_out_inlined;
	/* Unless it is set, a recording that has a runtime's own frames names the runtime's native
	 * ones by their symbols alone: its DWARF costs more than all the rest, for hidden frames.
	 */
	bool wants_runtime_in_detail;
	/* Borrowed from one who opened it while it had the right; or NULL. */
	struct kernel_printer *kernel_printer;
};

struct name_answer {
	uint32_t frame_id;
	enum name_source source;
	/* Inlined functions, innermost first, then the one that holds them. At least one. */
	uint32_t count;
	struct source_line *lines;
	/* Where a runtime has named the frame: how far into its method it lies. */
	bool is_managed;
	uint32_t method_offset;
};

/* Called from the functions below. What it is given lives only for the call. */
struct name_receiver {
	void (*take_name)(void *data, const struct name_answer *answer);
	void (*take_note)(void *data, const char *text);
	void *data;
};

struct namer;

/* @jit must outlive the result. */
struct namer *namer_new(const struct naming_options *options, struct jit_store *jit,
			struct name_receiver receiver);
/* Drops what is still unnamed. Call it before the frames' images go. */
void namer_free(struct namer *namer);

/* Before its first frame is asked for: @image gets no inlined frames and no lines. */
void namer_leave_out_inlined(struct namer *namer, struct image *image);

/* Has @frame named under the caller's @frame_id, and never waits. Every frame gets a name, if only
 * a made-up one. A better one may follow, after a download or once a runtime tells of its code. */
void namer_ask(struct namer *namer, uint32_t frame_id, const struct frame *frame);

/* The kernel's code in a range changes hands. The frames that were asked there get @name, unless it
 * is NULL, since the kernel may have been asked too late. True if there are any: later frames at
 * those addresses then need new ids. */
bool namer_end_kernel_code(struct namer *namer, uint64_t start, uint64_t size, const char *name);

/* Sets the thread to work on what was asked, and delivers the names that are ready within
 * @timeout_us. True once the thread has nothing left to do. A download may take minutes. */
bool namer_deliver(struct namer *namer, int64_t timeout_us);

/* Whether frames wait for a runtime's first list of its code, which a reset would cost them. */
bool namer_awaits_runtime(const struct namer *namer);

/* After namer_deliver() has given true: all frame ids are void, and a file's problem is noted again
 * with its next frame. */
void namer_reset(struct namer *namer);
