/* Opens a recording, or another tool's profile as if it were one. The content tells which it is. */
#pragma once

#include "analysis/profile/foreign.h"
#include "proto/stream_reader.h"

/* @path is "-" for standard input. @sample_type chooses among those of the file; NULL takes its
 * default. @measure gets no format if the file is a recording. */
struct stream_reader *import_open(const char *path, const char *sample_type,
				  struct foreign_measure *measure, GError **error);
