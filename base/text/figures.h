/* Numbers as people read them. Each comes by value, so it can stand in a printf() call. */
#pragma once

#include <stdint.h>

struct figure {
	char text[32];
};

/* "1,234,567". */
struct figure figure_count(uint64_t count);
/* "12.3 ms", "1.23 s". */
struct figure figure_time(uint64_t nanoseconds);
/* "312 B", "45.6 KiB". */
struct figure figure_size(uint64_t bytes);
/* "12.34%". It reads 100.00% or 0.00% only when that is exact. */
struct figure figure_share(double part, double whole);
