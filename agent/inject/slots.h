/* The words of the loaded objects through which they reach the routed functions. Hold the loader's
 * locks for all of this. */
#pragma once

/* Points each at its wrapper. A later call finds new objects, and slots that the loader has bound
 * meanwhile. */
void slots_route(void);

/* Gives each its old value, unless the program has stored another since. */
void slots_restore(void);

/* Drops what is known, which a fork may have left half-changed. Wrappers are found again. */
void slots_forget(void);

/* The program has a routed function's own address, and so can call past the wrapper. This needs no
 * lock. */
void slots_tell_of_pointer(void);
