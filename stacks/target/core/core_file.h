/* A core file of the kernel's or of gdb's. Nothing in it is trusted. Only its headers and notes are
 * kept; the process's memory is read from the file when it is asked for. */
#pragma once

#include <elf.h>
#include <glib.h>
#include <signal.h>
#include <sys/stat.h>

#include "stacks/arch/stopped_thread.h"
#include "stacks/target/memory.h"
#include "stacks/target/procfs.h"

/* A mapping of the process. gdb lists only those whose bytes it has saved. */
struct core_segment {
	uint64_t start, end;
	/* The file has its first `saved` bytes, from `offset` on. */
	uint64_t offset, saved;
	uint32_t flags;
};

struct core_mapping {
	uint64_t start, end, file_offset;
	const char *path;
	bool was_deleted;
};

typedef struct core_file {
	/* First, so that it finds the rest. */
	struct target_memory memory;
	int fd;
	struct stat status;
	bool is_from_gdb;
	/* Of struct core_segment and struct core_mapping, each in order of address. */
	GArray *segments, *mappings;
	/* What the mappings' paths lie in; NULL where the core lists no files. */
	char *file_list;
	/* Of struct core_thread; at least one. The signal is the first one's, and the others are in
	 * order of id. */
	GArray *threads;
	siginfo_t signal;

	pid_t pid;
	/* It has made no exec since its fork. */
	bool is_forked;
	char name[TASK_NAME_SIZE];
	/* The start of the arguments, joined by spaces. */
	char command[ELF_PRARGSZ + 1];
	/* From the auxiliary vector: its first entry, and two addresses. 0 where unknown. */
	uint64_t first_auxiliary[2], vdso, random_bytes;
} core_file;

/* Takes @fd. @name is for the error. */
struct core_file *core_file_open(int fd, const char *name, GError **error);
void core_file_free(struct core_file *core);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(core_file, core_file_free)

/* NULL where none holds @address. */
const struct core_segment *core_file_segment(const struct core_file *core, uint64_t address);
/* The index of the last mapping that starts at or before @address; or 0. */
guint core_file_find_mapping(const struct core_file *core, uint64_t address);
