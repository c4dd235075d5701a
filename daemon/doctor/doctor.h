/* The checks of `profd doctor`. Each adds its findings to a GArray from findings_new(). */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

enum verdict { VERDICT_OK, VERDICT_LIMITED, VERDICT_FAILED };

GArray *findings_new(void);
/* @subject is static. Unless all is well, the text has a cure from its second line on. */
void findings_add(GArray *findings, enum verdict verdict, const char *subject, const char *format,
		  ...) G_GNUC_PRINTF(4, 5);
void findings_print(const GArray *findings, FILE *to);

/* The kernel, its settings, and profd's own rights and limits. */
void doctor_check_machine(GArray *findings);

/* Whether the service is there, and serves this user. True if it would take the samples. */
bool doctor_check_service(GArray *findings);

/* Whether profd may attach to @pid at all. */
bool doctor_check_access(GArray *findings, pid_t pid);

/* Opens each collector on @pid, but takes no sample. True if auto would find one. */
bool doctor_check_collectors(GArray *findings, pid_t pid);

/* Which names the files that @pid has mapped will give. */
void doctor_check_symbols(GArray *findings, pid_t pid, const char *const *symbol_folders);
