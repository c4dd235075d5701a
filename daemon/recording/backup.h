/* An export is made only at a recording's end. Until it is whole, the stream is kept in a private
 * file, so that a kill or a failure loses nothing. */
#pragma once

#include "analysis/output/encoder.h"

struct backup {
	struct destination *destination;
	struct encoder *encoder;
};

/* The file lies beside @export, or for a pipe or a device in $TMPDIR. It replaces no other. */
struct backup *backup_new(const struct destination *export, GError **error);
/* Leaves the file. */
void backup_free(struct backup *backup);

/* Removes the file if the export is whole. Otherwise adds to *@error where the recording is. */
void backup_finish(struct backup *backup, bool is_export_whole, GError **error);
