/* The state table: the kept events that still hold, for listeners that come later. */
#pragma once

#include "agent/core/memory.h"
#include "agent/core/record.h"

/* Sets aside the memory that the first few thousand entries need. */
void state_start(void);

/* Enters an event of the role `keep`, or removes what one of the role `forget` ends. */
void state_apply(const struct record *record);

/* In a child: takes over the parent's names and code, but not its threads. */
void state_inherit(const struct memory *parent);
