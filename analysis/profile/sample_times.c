/* Puts the clocks of several recordings on one axis. */
#include "analysis/profile/sample_times.h"

void chronicle_begin(struct chronicle *chronicle, const Profd__V1__Header *header, uint64_t origin)
{
	if (!chronicle->moments) {
		chronicle->moments = g_array_new(FALSE, FALSE, sizeof(struct moment));
		chronicle->frees = g_array_new(FALSE, FALSE, sizeof(struct block_free));
		chronicle->marks = g_array_new(FALSE, FALSE, sizeof(struct mark));
		chronicle->stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	}
	chronicle->shift = (__int128)header->start_unix_time - origin - header->start_time;
}

void chronicle_clear(struct chronicle *chronicle)
{
	g_clear_pointer(&chronicle->moments, g_array_unref);
	g_clear_pointer(&chronicle->frees, g_array_unref);
	g_clear_pointer(&chronicle->marks, g_array_unref);
	g_clear_pointer(&chronicle->stretches, g_array_unref);
}

void chronicle_free_block(struct chronicle *chronicle, guint moment, uint64_t clock_time)
{
	struct block_free freed = { chronicle_time(chronicle, clock_time), moment };
	if (chronicle->frees)
		g_array_append_val(chronicle->frees, freed);
}
