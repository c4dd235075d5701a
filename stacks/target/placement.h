/* Which of a file's segments a mapping is for, and so where the file was loaded. */
#pragma once

#include "stacks/target/address_space.h"

/* Gives @mapping, one of @space, the readable @image and its bias; unless it shows no code. */
void mapping_place(struct mapping *mapping, struct image *image, struct address_space *space);
