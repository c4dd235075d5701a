/* Renames the mark from stage to stage, and writes the report by way of a temporary file. */
#include "daemon/crash/stages.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "analysis/report/json_fields.h"
#include "base/account.h"
#include "base/clock.h"
#include "daemon/crash/crash_folder.h"
#include "daemon/snapshot/snapshot_json.h"

static const char *const stage_names[] = {
	"setup",	  "suspend_handshake", "unmanaged_stacks",
	"managed_stacks", "state_writer",      "state_writer_done",
	"hook_writer",	  "hook_invoke",       "cleanup",
	"done",		  "double_fault",
};

static const int own_faults[] = { SIGSEGV, SIGILL, SIGFPE, SIGABRT };

struct stages {
	int folder;
	const char *path, *stem;
	/* One for each stage. */
	char *mark_names[G_N_ELEMENTS(stage_names)];
	enum stage stage;
	uint64_t start_time;
	json_object *timeline;
};

/* A signal handler takes no argument. */
static struct stages own_stages;

static void mark_own_fault(int number)
{
	const struct stages *stages = &own_stages;
	for (enum stage stage = STAGE_SETUP; stage <= STAGE_DONE; stage++)
		renameat(stages->folder, stages->mark_names[stage], stages->folder,
			 stages->mark_names[STAGE_DOUBLE_FAULT]);
	raise(number);
}

static gboolean fail(const struct stages *stages, int failure, GError **error)
{
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(failure),
		    "cannot write %s/%s" REPORT_ENDING ": %s.\n"
		    "Free some space there, or choose another folder for crash reports.",
		    stages->path, stages->stem, g_strerror(failure));
	return FALSE;
}

static int create(const struct stages *stages, const char *name)
{
	int fd = openat(stages->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0)
		give_to_sudo_user(fd);
	return fd;
}

static void add_to_timeline(struct stages *stages)
{
	json_object *row = add_row(stages->timeline);
	set_text(row, "stage", stage_names[stages->stage]);
	set_number(row, "start", clock_now() - stages->start_time);
}

struct stages *stages_begin(int folder, const char *path, const char *stem, GError **error)
{
	struct stages *stages = &own_stages;
	*stages = (struct stages){
		.folder = folder,
		.path = path,
		.stem = stem,
		.start_time = clock_now(),
		.timeline = json_object_new_array(),
	};
	for (size_t i = 0; i < G_N_ELEMENTS(stage_names); i++)
		stages->mark_names[i] = g_strconcat(stem, STAGE_INFIX, stage_names[i], NULL);
	int mark = create(stages, stages->mark_names[STAGE_SETUP]);
	if (mark < 0) {
		fail(stages, errno, error);
		return NULL;
	}
	flock(mark, LOCK_EX);
	add_to_timeline(stages);
	struct sigaction action = { .sa_handler = mark_own_fault, .sa_flags = (int)SA_RESETHAND };
	for (size_t i = 0; i < G_N_ELEMENTS(own_faults); i++)
		sigaction(own_faults[i], &action, NULL);
	return stages;
}

void stages_mark(struct stages *stages, enum stage stage)
{
	renameat(stages->folder, stages->mark_names[stages->stage], stages->folder,
		 stages->mark_names[stage]);
	stages->stage = stage;
	add_to_timeline(stages);
}

void stages_remove_mark(struct stages *stages)
{
	unlinkat(stages->folder, stages->mark_names[stages->stage], 0);
}

/* Returns 0, or an errno. */
static int write_whole(int fd, const char *text)
{
	FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
	if (!file)
		return errno;
	int failure = fputs(text, file) < 0 || fputc('\n', file) < 0 ? errno : 0;
	return fclose(file) != 0 && !failure ? errno : failure;
}

gboolean stages_save(struct stages *stages, json_object *report, GError **error)
{
	set_text(report, "stage", stage_names[stages->stage]);
	set_child(report, "timeline", json_object_get(stages->timeline));
	g_autofree char *name = g_strconcat(stages->stem, REPORT_ENDING, NULL);
	g_autofree char *temporary = g_strconcat(stages->stem, TEMPORARY_ENDING, NULL);
	const char *text = snapshot_json_spell(report);
	int failure = write_whole(create(stages, temporary), text);
	if (!failure && renameat(stages->folder, temporary, stages->folder, name) != 0)
		failure = errno;
	if (!failure)
		return TRUE;
	unlinkat(stages->folder, temporary, 0);
	return fail(stages, failure, error);
}
