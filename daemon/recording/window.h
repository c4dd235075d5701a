/* The last seconds of a stream, in bounded memory: the flight recorder. */
#pragma once

#include "analysis/export/formats.h"

/* Past this many bytes of samples and events, the window is shorter than was asked. */
#define WINDOW_BYTES ((size_t)64 << 20)
/* How long after its end a cut can still be made. */
#define WINDOW_SLACK (2 * SECOND)

struct window;

/* @span is in nanoseconds. */
struct window *window_new(uint64_t span);
void window_free(struct window *window);

/* Takes each packet of one recording, as it is written at @now. */
void window_add(struct window *window, const Profd__V1__Packet *packet, uint64_t now);

/* The span before a moment, which another thread may write while the window goes on. */
typedef struct window_cut window_cut;

/* @end is UINT64_MAX for that of a stream that has ended. NULL before the stream's header. */
struct window_cut *window_cut_new(const struct window *window, uint64_t end);
void window_cut_free(struct window_cut *cut);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(window_cut, window_cut_free)

/* Writes a recording of its own, and finishes @encoder. Fills the empty @profile. */
gboolean window_cut_write(const struct window_cut *cut, const struct format *format,
			  struct encoder *encoder, struct profile *profile, GError **error);
