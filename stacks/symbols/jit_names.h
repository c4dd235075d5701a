/* The namer's part for compiled code: names it at once, or when its runtime tells of it. */
#pragma once

#include "stacks/symbols/namer.h"

struct jit_names;

/* @store must outlive the result. */
struct jit_names *jit_names_new(struct jit_store *store, struct name_receiver receiver);
void jit_names_free(struct jit_names *names);

/* False where no runtime has anything to say of @frame. */
bool jit_names_add(struct jit_names *names, uint32_t frame_id, const struct frame *frame);

/* Delivers the names that have become known. */
void jit_names_catch_up(struct jit_names *names);

/* Forgets the frames that wait. */
void jit_names_reset(struct jit_names *names);

/* Whether frames wait for a process's first snapshot. */
bool jit_names_await_snapshot(const struct jit_names *names);
