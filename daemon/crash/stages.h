/* The stages of a crash report, and the files that it leaves at each. */
#pragma once

#include <glib.h>
#include <json.h>

enum stage {
	STAGE_SETUP,
	STAGE_SUSPEND_HANDSHAKE,
	STAGE_UNMANAGED_STACKS,
	STAGE_MANAGED_STACKS,
	STAGE_STATE_WRITER,
	STAGE_STATE_WRITER_DONE,
	STAGE_HOOK_WRITER,
	STAGE_HOOK_INVOKE,
	STAGE_CLEANUP,
	STAGE_DONE,
	STAGE_DOUBLE_FAULT,
};

struct stages;

/* Marks STAGE_SETUP in @folder, which must stay open. From now on a crash of this process marks
 * STAGE_DOUBLE_FAULT, so a process has one of these, to its end. @path is the folder's, for
 * messages; it and @stem are not copied. */
struct stages *stages_begin(int folder, const char *path, const char *stem, GError **error);

/* A mark is a new name for an empty file, so it needs no room on the disk. */
void stages_mark(struct stages *stages, enum stage stage);
void stages_remove_mark(struct stages *stages);

/* Adds the stage and the timeline to @report, and replaces the file with it, or else leaves that
 * whole. */
gboolean stages_save(struct stages *stages, json_object *report, GError **error);
