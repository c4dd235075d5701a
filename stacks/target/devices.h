/* Finds mappings of devices, which may notice a read, in the text of a process's maps file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether one lies between two addresses, wholly or in part. */
bool maps_have_device(const char *maps, uint64_t start, uint64_t end);
