/* The instructions of the C library, as objdump reads them. */
#pragma once

#include <dlfcn.h>
#include <stdio.h>

#include "tests/unit/image_at.h"
#include "tests/unit/suite.h"

typedef struct disassembly {
	struct image_store *store;
	struct image *image;
	char *output, *rest;
	/* The present instruction. */
	uint64_t address;
	unsigned size;
	const char *text;
} disassembly;

static inline struct disassembly disassemble_library(const char *name)
{
	char folder[PATH_MAX];
	ck_assert_int_eq(dlinfo(dlopen(name, RTLD_LAZY), RTLD_DI_ORIGIN, folder), 0);
	g_autofree char *path = g_build_filename(folder, name, NULL);
	struct disassembly listing = { .store = image_store_new(NULL) };
	listing.image = image_at(listing.store, path);
	char *command[] = { "objdump", "-dz", "-j.text", "--insn-width=15", path, NULL };
	ck_assert_msg(g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
				   &listing.output, NULL, NULL, NULL),
		      "needs objdump");
	listing.rest = listing.output;
	return listing;
}

/* A line is the address and a colon, the bytes and the text, with tabs between. */
static inline bool disassembly_next(struct disassembly *listing)
{
	for (char *line; (line = strsep(&listing->rest, "\n"));) {
		const char *address = strsep(&line, "\t");
		char *bytes = strsep(&line, "\t");
		if (!line)
			continue;
		listing->address = g_ascii_strtoull(address, NULL, 16);
		listing->size = (strlen(g_strchomp(bytes)) + 1) / 3;
		listing->text = g_strchomp(line);
		return true;
	}
	return false;
}

static inline void disassembly_clear(struct disassembly *listing)
{
	g_free(listing->output);
	image_store_free(listing->store);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(disassembly, disassembly_clear)
