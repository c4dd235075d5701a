/* The MD5 sums of source files that line tables of DWARF 5 may hold, and libdw does not give. */
#pragma once

#include "base/byte_reader.h"

#define SOURCE_CHECKSUM_SIZE 16

enum checksum_verdict { CHECKSUM_UNKNOWN, CHECKSUM_SAME, CHECKSUM_DIFFERENT };

/* Whether the build read a file with @checksum at @path. @lines is .debug_line, and @texts is
 * .debug_line_str. */
enum checksum_verdict source_checksum_compare(struct bytes lines, struct bytes texts,
					      const char *path,
					      const uint8_t checksum[SOURCE_CHECKSUM_SIZE]);
