/* Names the frames of compiled code in the stream: at once, or when their runtime tells of them. */
#pragma once

#include "proto/stream_writer.h"
#include "stacks/runtimes/jit/store.h"

struct jit_names;

/* Both must outlive the result. */
struct jit_names *jit_names_new(struct jit_store *store, struct stream_writer *stream);
void jit_names_free(struct jit_names *names);

/* The stream's mapping for a frame of kind FRAME_JIT. It sets apart what has shared an address. */
uint32_t jit_names_mapping(struct jit_names *names, const struct frame *frame);

/* Names a frame that is new to the stream. False where no runtime has anything to say of it. */
bool jit_names_add(struct jit_names *names, uint32_t frame_id, const struct frame *frame);

/* Writes the names that have become known. */
void jit_names_catch_up(struct jit_names *names);

/* The stream has been reset. */
void jit_names_reset(struct jit_names *names);

/* Whether frames wait for a process's first snapshot. A reset would leave them unnamed for good. */
bool jit_names_await_snapshot(const struct jit_names *names);
