/* Unwind rules for Go code. Go's own CFI marks no root and no change of stack, and is stripped
 * away; its table of functions is not. */
#pragma once

#include "base/address.h"
#include "stacks/unwind/rule.h"

struct image;

/* The rule that holds from @address to just before @until. False outside Go code. */
bool go_rule_find(struct image *image, struct file_address address, struct rule *rule,
		  struct file_address *until);
