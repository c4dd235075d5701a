/* The service's settings, and the file that holds them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Each field is a key of profd.conf, where it is explained. Times are in nanoseconds. */
typedef struct config {
	bool is_open_to_all;
	char *group;
	uint32_t recordings_per_user, frequency_per_user, kernel_events_per_user, probes_per_user;
	uint64_t memory_per_recording;

	bool is_continuous;
	/* Each ends with NULL. */
	char **units, **cgroups, **programs;
	bool is_wall;
	uint32_t frequency;
	bool has_lines;
	uint64_t history_size, history_age, segment_length;
	bool writes_crash_reports;

	/* NULL where they are not set. The address is "HOST:PORT", with a number for a host. */
	char *listen, *token_file, *tls_certificate, *tls_key;
} config;

void config_free(struct config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(config, config_free)

/* Whether it names any units, cgroups or programs. */
static inline bool config_chooses(const struct config *config)
{
	return *config->units || *config->cgroups || *config->programs;
}

/* @path is NULL for the installed file, which may be missing. A failure names the line. */
struct config *config_read(const char *path, GError **error);

/* Sets one key as a line would. @name is what a message calls it. */
gboolean config_set(struct config *config, const char *key, const char *name, const char *value,
		    GError **error);

/* Every setting, in the file's own form. */
void config_print(const struct config *config, FILE *to);
