/* Builds a profile from packets, whether they come from a file or straight from a recording.
 * Alike samples are summed as they come; their names are looked up when their segment ends. */
#pragma once

#include "analysis/profile/filter.h"
#include "analysis/profile/merger.h"
#include "proto/stream_reader.h"

typedef struct builder builder;

/* Borrows @profile and @filter. */
struct builder *builder_new(struct profile *profile, const struct filter *filter,
			    enum profile_detail detail);
void builder_free(struct builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(builder, builder_free)

/* Returns NULL, or a few static words on what is wrong with @packet. After such a fault, only
 * builder_segment() and builder_free() may follow. */
const char *builder_add(struct builder *builder, const Profd__V1__Packet *packet);

/* Brings the profile up to date. More packets may follow, but their names will not reach the
 * samples that are in the profile by then, a timeline takes what is open now as unfinished, and
 * the hits of kernel events count again only after a header. */
void builder_settle(struct builder *builder);

/* Adds all that @reader has left, and settles. */
gboolean builder_read(struct builder *builder, struct stream_reader *reader, GError **error);

/* The definitions in force, until the next header or reset. */
struct segment *builder_segment(struct builder *builder);

struct sample_totals {
	uint64_t samples, truncated_samples;
};

/* Of all samples so far, settled or not. */
struct sample_totals builder_totals(const struct builder *builder);
