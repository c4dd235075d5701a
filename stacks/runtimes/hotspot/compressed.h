/* HotSpot's compressed numbers, and the line tables that are made of them. All input is untrusted.
 * @lowest_byte is 1 from Java 20 on, whose numbers avoid the byte 0, and else 0. */
#pragma once

#include "base/byte_reader.h"

#define LONGEST_NUMBER 5

bool hotspot_take_number(struct bytes *bytes, unsigned lowest_byte, uint32_t *number);

/* The size of the table that @bytes begin with; or 0 unless it ends within them. */
size_t hotspot_line_table_size(struct bytes bytes, unsigned lowest_byte);

/* The line that the JVM itself gives for the bytecode at @index; or 0. */
uint32_t hotspot_line_at(struct bytes table, unsigned lowest_byte, uint32_t index);
