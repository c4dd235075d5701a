/* Finds what a mistyped word may have meant. */
#pragma once

#include <stdbool.h>

/* How many slips of the finger still earn a suggestion. */
#define MAX_TYPOS 2

/* Whether at most @typos insertions, removals or changes turn @typed into @name. */
bool is_within_typos(const char *typed, const char *name, int typos);
