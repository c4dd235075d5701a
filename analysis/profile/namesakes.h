/* A profile's functions, grouped by bare name and file, so that each is shown under a name of its
 * own. Functions keep their numbers; what they are called changes as others come. */
#pragma once

#include <stdint.h>

/* The names that count a function's place in its source. One that is added renumbers the rest. */
#define NUMBERED_NAMES                                                                             \
	" #\\d{1,7}\\b"				      /* profd's serials, but not Rust's hashes */ \
	"|#\\d+}|\\$_\\d|__lambda\\d"		      /* C++, Rust and D */                        \
	"|(\\.func|\\.gowrap|\\.deferwrap|-range)\\d" /* Go */                                     \
	"|\\$\\d+\\b"				      /* Java's lambdas and anonymous classes */   \
	"|>[bcdm]__\\w*\\d|\\|\\d+_\\d"		      /* C# */

struct profile;
struct profile_function;
struct namesakes;

struct namesakes *namesakes_new(void);
void namesakes_free(struct namesakes *namesakes);

/* Stays in place as long as @namesakes lives. */
const struct profile_function *namesakes_function(const struct namesakes *namesakes, uint32_t id);

/* Returns the number of @function, whose name is ignored. @build_id is a string number. */
uint32_t namesakes_add(struct profile *profile, struct profile_function function,
		       uint32_t build_id);

/* Gives names to the functions that were added since the last call, and to their namesakes.
 * Until then they have their bare names. */
void namesakes_settle(struct profile *profile);

struct respeller {
	/* What a name without a signature might be called in a recording of today, to be freed. */
	char *(*respell)(const char *name, void *data);
	void *data;
};

/* Renames the functions of two finished profiles, so that one name means one function in both,
 * though they were built from other folders or other versions of the source. */
void namesakes_align(struct profile *before, struct profile *after,
		     const struct respeller *respeller);
