/* The least text that tells functions of one bare name apart. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct namesake {
	/* As the stream has them, and never NULL. */
	const char *signature, *local_file;
	uint32_t folded_count, maybe_folded_count;
	/* Then its serial number is the line at which it starts. */
	bool is_interpreted;
	/* Any text that is equal for the functions of one build. */
	const char *build;
	/* The result, to be freed. */
	char *name;
};

/* Names each of @members, which may repeat. Only what differs within a build is told apart, so
 * that the rest may change from one build to the next. */
void distinct_names_give(const char *bare_name, struct namesake *members, size_t count);
