/* The values of options, as people type them. Each failure is a G_OPTION_ERROR with a cure. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define LIST_SEPARATORS ", \t\r\n"

struct choice {
	const char *name;
	int value;
};

/* One of @choices, which end with a NULL name, in any letter case. A NULL @text is the first. */
gboolean value_parse_choice(const char *option, const char *text, const struct choice *choices,
			    int *value, GError **error);

/* The same for a choice of two. */
gboolean value_parse_either(const char *option, const char *text, const char *first,
			    const char *second, bool *is_second, GError **error);

/* A whole number from 1 to @most. @unit, such as "Hz", may follow it; or is NULL. */
gboolean value_parse_number(const char *option, const char *text, const char *unit, uint32_t most,
			    uint32_t *number, GError **error);

/* A number of bytes from 1 to @most, such as 4096, 64k, 1.5M or 2 GiB. */
gboolean value_parse_size(const char *option, const char *text, uint64_t most, uint64_t *size,
			  GError **error);

/* The rows of --limit; G_MAXUINT for "all". */
gboolean value_parse_limit(const char *text, guint *limit, GError **error);

/* As duration_parse() takes it. */
gboolean value_parse_time(const char *option, const char *text, uint64_t *nanoseconds,
			  GError **error);

/* An array of pid_t without repeats. A word may hold several, as pgrep and pidof print them. */
GArray *value_parse_pids(char **words, GError **error);

/* Adds to @names, as new strings, each name in a @list with commas or spaces. */
void value_add_names(GPtrArray *names, const char *list);

/* Each must be a folder that exists. @folders may be NULL. */
gboolean value_check_folders(const char *option, char **folders, GError **error);

/* Each sets @error, and is a FALSE to return. */
#define file_fail(code, error, ...) (g_set_error(error, G_FILE_ERROR, code, __VA_ARGS__), FALSE)
#define usage_fail(error, ...) \
	(g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, __VA_ARGS__), FALSE)
