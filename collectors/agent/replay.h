/* Tells a reader what exists although it did not hear of it: it came late, or events were lost. */
#pragma once

#include "collectors/agent/reader.h"

/* The first time: hands on the kept events from before the reader listened. */
void replay_earlier(struct ring_reader *reader);

/* Hands on every kept event, for one who does not listen. */
void replay_all(const struct ring_memory *memory, const struct ring_handler *handler);

/* If a label, span or kept event was lost: says since when, and hands on what holds now. */
void replay_lost(struct ring_reader *reader);

/* Makes every thread's context due. */
void replay_mark_contexts(struct ring_reader *reader);

/* Hands on the contexts that are due. One that will not hold still stays due. */
void replay_contexts(struct ring_reader *reader, uint64_t time);

/* Hands on the labels and spans with which a child began. */
void replay_inheritance(struct ring_reader *reader);
