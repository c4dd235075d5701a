/* Tells the namesakes in a snapshot apart, as a profile does its own. */
#pragma once

#include "daemon/snapshot/places.h"

/* Sets the names of each struct place in @places, which lie in @texts where they are new. */
void place_names_give(const GPtrArray *places, GStringChunk *texts);
