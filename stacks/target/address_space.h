/* The code that a process has mapped at one moment. */
#pragma once

#include <glib.h>

#include "stacks/target/image/image_store.h"

struct mapping {
	/* Its path is a GRefString, or NULL for code that has no file. */
	struct mapped_file file;
	uint64_t file_offset;
	/* The address space's stamp when it came. */
	uint64_t stamp;
	/* When it came, or a record last told of it. */
	uint64_t time;

	/* Found at the first use: the image, and what to add to an address for a frame's offset. */
	struct image *image;
	uint64_t bias;
	bool is_resolved;
	/* Unless it is 0, a sample from after this time has the image looked for again. */
	uint64_t retry_time;
	/* Its file and offset do not settle what it holds, so the kernel's next record of the same
	 * may mean other code. */
	bool is_ambiguous;
	/* It took the place of a file's code, and may hold a copy of that. */
	bool covers_file;
	/* It does: the image is of that file, not of its own. */
	bool is_copy;
	/* Its image is known not to hold a runtime that is read from outside. */
	bool has_no_runtime;

	/* A walker in the kernel was told of it, and may act on it after it is gone. */
	bool is_uploaded;
	/* It took the place of an uploaded one. Such a range tends to change again, so it is never
	 * uploaded. */
	bool is_restless;
};

struct address_space {
	/* Of struct mapping, in order of address and without overlap. */
	GArray *mappings;
	/* The time at which an address last came to mean something else. New code elsewhere does
	 * not move it. */
	uint64_t stamp;
};

static inline struct mapping *address_space_at(const struct address_space *space, guint index)
{
	return &g_array_index(space->mappings, struct mapping, index);
}

void address_space_init(struct address_space *space, uint64_t time);
void address_space_clear(struct address_space *space);

/* Fills the empty @space, as fork() does. */
void address_space_inherit(struct address_space *space, const struct address_space *parent);

/* Puts @file over whatever lay there. The path is copied. */
void address_space_map(struct address_space *space, const struct mapped_file *file,
		       uint64_t file_offset, uint64_t time);

/* Drops all code between two addresses. */
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end, uint64_t time);

/* Some address has come to mean something else at @time. */
void address_space_move_stamp(struct address_space *space, uint64_t time);

/* The path of the first mapped file that ends with @ending, or NULL. Good until the next change. */
const char *address_space_find_path(const struct address_space *space, const char *ending);

/* The index of the first mapping that ends after @address. */
guint address_space_first_past(const struct address_space *space, uint64_t address);

/* NULL outside code. Good until the next change. */
struct mapping *address_space_find(struct address_space *space, struct process_address address);

/* In placement.c: gives @mapping the readable @image and its bias, unless it shows no code. */
void mapping_place(struct mapping *mapping, struct image *image, struct address_space *space);
