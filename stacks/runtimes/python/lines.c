/* Each form gives runs of bytecode with their lines, as differences. */
#include "stacks/runtimes/python/lines.h"

#include "stacks/runtimes/python/layout.h"

enum location_form {
	FIRST_ONE_LINE_FORM = 10,
	NO_COLUMNS_FORM = 13,
	LONG_FORM = 14,
	NO_LOCATION_FORM = 15,
};

#define LOCATION_START 0x80
#define PAIR_WITHOUT_LINE (-128)

/* 3.9: each pair leads to where the next line starts. The last line goes on to the end. */
static void decode_starts(const uint8_t *bytes, size_t size, int64_t line, GArray *spans)
{
	uint64_t end = 0;
	for (size_t i = 0; i + 1 < size; i += 2) {
		line_spans_add(spans, end += bytes[i], line);
		line += (int8_t)bytes[i + 1];
	}
	line_spans_add(spans, INT32_MAX, line);
}

/* 3.10: each pair is a run's size and its line. */
static void decode_pairs(const uint8_t *bytes, size_t size, int64_t line, GArray *spans)
{
	uint64_t end = 0;
	for (size_t i = 0; i + 1 < size; i += 2) {
		bool has_line = (int8_t)bytes[i + 1] != PAIR_WITHOUT_LINE;
		line += has_line ? (int8_t)bytes[i + 1] : 0;
		line_spans_add(spans, end += bytes[i], has_line ? line : 0);
	}
}

/* Six bits to a byte, with the sign in the lowest. False where the table ends first. */
static bool read_signed(const uint8_t *at, const uint8_t *end, int64_t *number)
{
	uint64_t bits = 0;
	for (unsigned shift = 0; at < end && shift < 36; at++, shift += 6) {
		bits |= (uint64_t)(*at & 0x3f) << shift;
		if (!(*at & 0x40)) {
			*number = bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
			return true;
		}
	}
	return false;
}

/* From 3.11: only the first byte of an entry has its top bit set, so columns can be passed over. */
static void decode_locations(const uint8_t *bytes, size_t size, int64_t line, GArray *spans)
{
	uint64_t end = 0;
	for (size_t i = 0; i < size; i++) {
		if (!(bytes[i] & LOCATION_START))
			continue;
		unsigned form = bytes[i] >> 3 & 0xf;
		int64_t step = 0;
		if (form >= FIRST_ONE_LINE_FORM && form < NO_COLUMNS_FORM)
			step = form - FIRST_ONE_LINE_FORM;
		else if ((form == NO_COLUMNS_FORM || form == LONG_FORM) &&
			 !read_signed(bytes + i + 1, bytes + size, &step))
			return;
		line += step;
		end += 2 * (uint64_t)((bytes[i] & 7) + 1);
		line_spans_add(spans, end, form == NO_LOCATION_FORM ? 0 : line);
	}
}

void python_decode_lines(uint16_t version, const uint8_t *bytes, size_t size, bool is_whole,
			 int32_t first_line, GArray *spans)
{
	if (python_minor(version) > 10) {
		decode_locations(bytes, size, first_line, spans);
	} else if (python_minor(version) == 10) {
		decode_pairs(bytes, size, first_line, spans);
	} else if (is_whole) {
		decode_starts(bytes, size, first_line, spans);
	}
}
