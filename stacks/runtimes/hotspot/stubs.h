/* The names of the code that a JVM generates for itself. */
#pragma once

#include "stacks/runtimes/hotspot/nmethod.h"

struct hotspot_stubs;

/* @jvm must outlive it. */
struct hotspot_stubs *hotspot_stubs_new(const struct hotspot *jvm);
void hotspot_stubs_free(struct hotspot_stubs *stubs);

/* For a frame of the kind HOTSPOT_STUB; or NULL. Good until the next call. */
const char *hotspot_stub_name(struct hotspot_stubs *stubs, const struct engine_frame *frame);
