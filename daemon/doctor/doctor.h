/* The checks of `profd doctor`. Each prints its findings on standard output. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct collector_type;

enum verdict { VERDICT_OK, VERDICT_LIMITED, VERDICT_FAILED };

/* Unless all is well, the text has a cure from its second line on. */
void finding_print(enum verdict verdict, const char *subject, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* The kernel, its settings, and profd's own rights and limits. */
void doctor_check_machine(void);

/* Hardware counters, tracepoints and probes. */
void doctor_check_events(void);

/* Whether the service is there, and serves this user. True if it would take the samples. */
bool doctor_check_service(void);

/* Whether profd may attach to @pid at all. */
bool doctor_check_access(pid_t pid);

/* Opens each collector on @pid, but takes no sample. Returns the one that auto would take, or NULL.
 */
const struct collector_type *doctor_check_collectors(pid_t pid);

/* Which names the files that @pid has mapped will give, and whether @collector, which may be NULL,
 * gives the frames of an interpreter among them. */
void doctor_check_files(pid_t pid, const char *const *symbol_folders,
			const struct collector_type *collector);
