/* Tells apart classes that have one name and other code. */
#pragma once

#include "stacks/runtimes/hotspot/nmethod.h"

/* Of the class @holder's constants, which are in @pool, and of its methods' bytecodes. A class file
 * has the same one each time that it is loaded, in any run. 0 where it cannot be read. */
uint32_t hotspot_hash_class(const struct hotspot *jvm, uint64_t holder, uint64_t pool);
