/* The last few seconds of a live stream. Older samples are forgotten, so memory stays bounded. */
#pragma once

#include "analysis/profile/profile.h"

typedef struct recent recent;

/* Keeps the samples of the last @length nanoseconds, rounded up to whole flushes. */
struct recent *recent_new(uint64_t length, struct frame_choice frames);
/* Keeps the hits of that kernel event in place of the timer's samples. Before any packet. */
void recent_choose_metric(struct recent *recent, const char *name);
void recent_free(struct recent *recent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recent, recent_free)

/* A packet_handler, with the struct recent as its @data. A header forgets all before it. */
void recent_add(const Profd__V1__Packet *packet, void *data);

/* While it is paused, no samples come or go. */
void recent_pause(struct recent *recent, bool is_paused);

/* The oldest note that was not taken yet, to be freed; or NULL. */
char *recent_take_note(struct recent *recent);

/* NULL, or a few static words on what was wrong with a packet. None is taken after that one. */
const char *recent_fault(const struct recent *recent);

/* A new profile of what is kept, with the names that are known now. @tid is 0 for all threads.
 * For a kernel event its recorded weight is the kernel's count, or 0 where that is not known. */
struct profile *recent_profile(const struct recent *recent, uint32_t tid);
