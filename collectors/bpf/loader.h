/* Loads the programs of sampler.bpf.c one at a time, and creates only the maps that those use.
 *
 * The kernel relocates them against its BTF, which it has already parsed. libbpf would read and
 * search all of that at every start, for a third of a ten-second recording's CPU time. */
#pragma once

#include <glib.h>
#include <linux/bpf.h>

#include "collectors/bpf/shared.h"
#include "collectors/bpf/shared_words.h"

/* link_programs.c prints the members of these three in this order. */
struct linked_bytes {
	uint32_t size;
	const char *data;
};

struct linked_map {
	char name[BPF_OBJ_NAME_LEN];
	uint32_t type, key_size, value_size, max_entries, flags, key_type, value_type;
	struct linked_bytes value;
};

struct linked_program {
	char name[BPF_OBJ_NAME_LEN];
	const char *section;
	uint32_t type, attach_type;
	struct linked_bytes code, functions, lines, relocations;
};

/* Has the tables, and a constant for each entry: RECORDS_MAP, ON_TIMER_PROGRAM and so on. */
#include "collectors/bpf/sampler.loader.h"

typedef struct loader {
	struct sampler_settings settings;
	/* 0 at first for the maps whose source gives none. Set those before the first load. */
	uint32_t max_entries[MAP_COUNT];
	/* Descriptors, or -1. */
	int maps[MAP_COUNT], types, type_finder;
} loader;

struct loader *loader_new(void);
void loader_free(struct loader *loader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loader, loader_free)

/* The program's descriptor, which is the caller's; or -1 with errno set. With PROFD_DEBUG_BPF in
 * the environment, a failure prints the verifier's log. */
int loader_load(struct loader *loader, enum sampler_program index);

/* A descriptor of the caller's own; -1 where no program that was loaded uses @map. */
int loader_copy_map(struct loader *loader, enum sampler_map map);

/* Loads @program, unless @descriptor has one already. */
gboolean loader_need(struct loader *loader, enum sampler_program program, int *descriptor,
		     GError **error);
/* Maps the values of @map, which a program that was loaded uses. */
gboolean loader_share(const struct loader *loader, enum sampler_map map,
		      struct shared_words *shared, GError **error);
/* Explains errno, for a failure to do @what. Always FALSE. */
gboolean loader_refuse(const char *what, GError **error);
