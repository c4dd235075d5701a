/* Puts the clocks of several recordings on one axis. */
#include "analysis/profile/sample_times.h"

void sample_times_keep(struct sample_times *sample_times)
{
	if (!sample_times->moments) {
		sample_times->moments = g_array_new(FALSE, FALSE, sizeof(struct moment));
		sample_times->frees = g_array_new(FALSE, FALSE, sizeof(struct block_free));
		sample_times->marks = g_array_new(FALSE, FALSE, sizeof(struct mark));
		sample_times->stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	}
}

void sample_times_begin(struct sample_times *sample_times, const Profd__V1__Header *header,
			uint64_t origin)
{
	sample_times->shift = (__int128)header->start_unix_time - origin - header->start_time;
}

void sample_times_clear(struct sample_times *sample_times)
{
	g_clear_pointer(&sample_times->moments, g_array_unref);
	g_clear_pointer(&sample_times->frees, g_array_unref);
	g_clear_pointer(&sample_times->marks, g_array_unref);
	g_clear_pointer(&sample_times->stretches, g_array_unref);
}
