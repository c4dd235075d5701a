/* Reads a PE file's sections and its exception table, whose rows differ by processor. */
#include "stacks/runtimes/dotnet/ready_to_run.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#define HEADER_POINTER 0x3c
#define PE32_PLUS 0x20b
#define EXCEPTION_TABLE 3
#define MOST_SECTIONS 16
#define MOST_HANDLERS 256
#define METHOD_ALIGNMENT 16

struct pe_header {
	char magic[4];
	uint16_t machine, section_count;
	uint32_t time, symbols, symbol_count;
	uint16_t optional_size, flags;
	/* The optional header starts here. */
	uint16_t format;
	uint8_t other_fields[110];
	struct {
		uint32_t address, size;
	} tables[EXCEPTION_TABLE + 1];
};

struct section {
	char name[8];
	uint32_t size, address, file_size, file_offset;
	uint8_t other_fields[16];
};

/* A method, or one of the handlers that follow it. In order of address. */
struct function {
	uint32_t start, end, unwind_data;
};

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
	return pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

/* A handler follows without a gap. So may the next method, but only at an aligned address. */
static uint32_t find_function(int fd, uint64_t table, uint32_t count, uint32_t address,
			      uint32_t *lead)
{
	struct function function;
	uint32_t first = 0;
	for (uint32_t past = count; first < past;) {
		uint32_t middle = first + (past - first) / 2;
		if (!read_at(fd, &function, sizeof(function), table + middle * sizeof(function)))
			return 0;
		if (function.end <= address)
			first = middle + 1;
		else
			past = middle;
	}
	if (first == count ||
	    !read_at(fd, &function, sizeof(function), table + first * sizeof(function)) ||
	    function.start > address || function.end <= address)
		return 0;
	uint32_t start = function.start, end = function.end;
	for (uint32_t i = first + 1;
	     i < count && i <= first + MOST_HANDLERS && end % METHOD_ALIGNMENT; i++) {
		if (!read_at(fd, &function, sizeof(function), table + i * sizeof(function)) ||
		    function.start != end || function.end <= end)
			break;
		end = function.end;
	}
	*lead = address - start;
	return end - start;
}

uint32_t ready_to_run_find(int fd, uint64_t offset, uint32_t *lead)
{
	uint32_t at;
	struct pe_header header;
	struct section sections[MOST_SECTIONS];
	if (!read_at(fd, &at, sizeof(at), HEADER_POINTER) ||
	    !read_at(fd, &header, sizeof(header), at) || memcmp(header.magic, "PE\0", 4) != 0 ||
	    header.format != PE32_PLUS || header.section_count > MOST_SECTIONS ||
	    !read_at(fd, sections, header.section_count * sizeof(*sections),
		     (uint64_t)at + offsetof(struct pe_header, format) + header.optional_size))
		return 0;

	uint32_t address = 0, table_address = header.tables[EXCEPTION_TABLE].address;
	uint64_t table = 0;
	for (const struct section *each = sections; each < sections + header.section_count;
	     each++) {
		if (offset - each->file_offset < each->file_size)
			address = each->address + (uint32_t)(offset - each->file_offset);
		if (table_address - each->address < each->file_size)
			table = (uint64_t)each->file_offset + (table_address - each->address);
	}
	uint32_t count = header.tables[EXCEPTION_TABLE].size / sizeof(struct function);
	return address && table ? find_function(fd, table, count, address, lead) : 0;
}
