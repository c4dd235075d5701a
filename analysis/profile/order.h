/* For the functions that sort rankings. */
#pragma once

/* Below 0 if @a is the lesser, as qsort() wants it. Swap the two for the greatest first. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
