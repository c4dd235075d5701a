/* One file of code that a target has mapped, opened once for unwinding and naming alike.
 *
 * An image lives as long as its store. Its functions belong to the drain thread unless they say
 * otherwise. A target that damages, cuts or rewrites the file cannot crash profd through them. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/address.h"
#include "base/range_index.h"

#define BUILD_ID_MAX_SIZE 32

struct build_id {
	uint8_t size; /* 0: none known */
	uint8_t bytes[BUILD_ID_MAX_SIZE];
};

/* What is fixed once the image exists, so any thread may read it. */
struct image_facts {
	/* Counts from 0 in each store, for tables that others keep beside it. */
	uint32_t index;
	/* As the target saw it. A member of an archive is "ARCHIVE!/MEMBER". */
	const char *path;
	struct build_id build_id;
	/* Cause and cure where the file could not be read, else NULL. All below is then 0. */
	const char *problem;
	/* From the first executable segment's start to the last one's end. */
	struct file_address code_start, code_end;
	uint64_t code_file_offset;
	struct file_address entry_point;
	/* It was linked to be run, so its entry point is meant. */
	bool is_program;
	/* Where it starts in the archive that was mapped; 0 for a file of its own. */
	uint64_t archive_offset;
};

struct image;
struct go_table;

const struct image_facts *image_facts(const struct image *image);

/* Code in which addresses and offsets in the file run in step. In most files that is all of it. */
struct code_span {
	/* Tells the spans of one image apart. */
	uint32_t number;
	struct file_address start, end;
	uint64_t file_offset;
};

/* The span that holds @address. Any thread may call it. */
struct code_span image_code_span(const struct image *image, struct file_address address);

/* The instruction bytes at @address, with how many follow in its segment; NULL outside code. */
const uint8_t *image_code(struct image *image, struct file_address address, size_t *available);

/* The code of the file's own unwind entry (FDE) that holds @address, or NULL. Its value is the
 * bytes that the entry takes in its section. The first call reads all. */
const struct range *image_unwind_entry(struct image *image, struct file_address address);

/* Each is NULL where the file has none, and is opened at the first call. .debug_frame may come
 * from a separate debug file on this machine; no server is asked. */
Dwarf_CFI *image_eh_frame(struct image *image);
Dwarf_CFI *image_debug_frame(struct image *image);
const struct go_table *image_go_table(struct image *image);
