/* Looks at a target's threads again and again, until one has loaded the library and called its
 * routing function. */
#pragma once

#include "collectors/inject/target.h"

/* Gives up between two tries once @cancel can be read. See borrow_thread() for who may call it. */
gboolean thread_search_load(struct inject_target *target, int cancel, GError **error);
