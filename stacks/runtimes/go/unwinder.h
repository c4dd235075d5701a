/* Unwinds Go code. Go's own CFI marks no root and no change of stack, and is stripped away; its
 * table of functions is not. */
#pragma once

#include "stacks/unwind/runtime_unwinder.h"

const struct runtime_unwinder *go_unwinder_of(struct image *image);

/* Its find_rule(), which each architecture has. */
bool go_rule_find(struct image *image, struct file_address address, struct rule *rule,
		  struct file_address *until);
