/* Readies profd's own process for sampling, whatever state and limits it was started with. */
#pragma once

#include <glib.h>

#include "daemon/recording/command.h"

/* Call it first. Fails where the limits leave too little to begin with. @inherited, unless it is
 * NULL, gets what was changed as it was before. */
gboolean own_process_prepare(struct inherited_state *inherited, GError **error);

/* Once the collector is open: fails where it has left too little for the targets' files. */
gboolean own_process_check_room(GError **error);

/* Closes profd's copies of the descriptors that its command has inherited, so that a pipe or a lock
 * that the command closes is closed. Standard error stays, and whatever @output names.
 * The first takes those above standard error, before a thread starts. The second makes standard
 * input and output /dev/null. */
void inherited_files_close(const char *output);
void inherited_files_close_standard(const char *output);
