/* Tells the namesakes in a snapshot apart, as a profile does its own. */
#pragma once

#include "daemon/snapshot/named_frames.h"

/* Sets the names of each struct named_frame in @frames, which lie in @texts where they are new. */
void namesakes_tell_apart(const GPtrArray *frames, GStringChunk *texts);
