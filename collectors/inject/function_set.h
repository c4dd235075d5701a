/* Sets of an image's functions, found by exported names and by what those lead to. Stripping
 * leaves both. A function is known by its unwind entry. */
#pragma once

#include "stacks/frame.h"
#include "stacks/target/image/image.h"

enum reach { BY_JUMPS, BY_JUMPS_AND_CALLS };

/* The functions that @image exports by any of the @names, which have spaces between them, and
 * those that they reach directly. */
GHashTable *function_set_new(struct image *image, const char *names, enum reach reach);

/* @frame must lie in the set's image. */
bool function_set_has(GHashTable *set, const struct frame *frame);

/* Whether the function of @frame is known to call no other. */
bool function_is_leaf(const struct frame *frame);
