/* Has Mono instrument the chosen methods, and raises their entries and exits. */
#pragma once

void calls_start(void);
/* The same, with the values of each call. */
void calls_start_contexts(void);
