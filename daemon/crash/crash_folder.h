/* The folder of crash reports. All files of one crash share its stem, crash-PID-MILLISECONDS:
 *
 *   STEM.json        the report
 *   STEM.profd       the seconds before the crash
 *   STEM.stage.NAME  while the report is unfinished: empty, and locked while its reporter lives
 *   STEM.user.UID    in the service's folder: empty, and names whose share the crash takes
 *
 * The empty file removed-HASH-COUNT counts the reports of one bug that had to make room. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define REPORT_ENDING ".json"
#define FLIGHT_ENDING ".profd"
#define TEMPORARY_ENDING ".tmp"
#define STAGE_INFIX ".stage."
#define MOST_CRASH_BYTES ((uint64_t)256 << 20)

struct crash_files {
	char *stem;
	pid_t pid;
	/* In milliseconds since 1970. */
	int64_t time;
	/* Of all its files. */
	GPtrArray *names;
	uint64_t size;
	bool has_report;
	/* By its mark, or else the owner of its files. */
	uid_t user;
	bool has_user_mark;
	/* NULL once the report is finished. */
	char *stage;
	bool is_being_written;
};

typedef struct crash_listing {
	/* Of struct crash_files, oldest first. Those dated in the future count as oldest: the clock
	 * has been set back since. */
	GPtrArray *crashes;
	/* From an offset-free hash to how many of its reports were removed. */
	GHashTable *removed;
} crash_listing;

/* Makes the folder if need be, and checks that it can be written. Returns a descriptor, or -1. */
int crash_folder_open(const char *path, GError **error);

char *crash_stem_new(pid_t pid);

struct crash_listing *crash_folder_list(int folder);
void crash_listing_free(struct crash_listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(crash_listing, crash_listing_free)

/* Whether the folder at @path has a report, or the beginning of one, of @pid. */
bool crash_folder_has_crash_of(const char *path, pid_t pid);

/* Opens a regular file for reading, without following a link or waiting for a FIFO; or -1. */
int crash_folder_open_file(int folder, const char *name);

/* Counts a crash towards the share of @user. Returns a descriptor, or -1; until that is closed the
 * crash counts as being written. */
int crash_folder_mark_user(int folder, const char *stem, uid_t user);

/* Has a crash that left neither a report nor a stage listed as cut short. */
void crash_folder_mark_missed(int folder, const char *stem);

/* Removes crashes until at most @count are left, within MOST_CRASH_BYTES. Repeats of a bug go
 * first, so a crash loop pushes out no other bug; then the oldest of the user who takes the most
 * room. None being written goes, and those that the caller may not read neither go nor count. */
void crash_folder_prune(int folder, uint32_t count);
