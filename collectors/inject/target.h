/* A process that the agent may be loaded into: the checks of it as a whole, and the addresses that
 * a borrowed thread needs. Nothing here stops or changes it. */
#pragma once

#include "stacks/arch/borrowed_thread.h"
#include "stacks/target/process_table.h"

typedef struct inject_target {
	pid_t pid;
	struct scope scope;
	struct image_store *images;
	struct process_table *processes;
	struct process *process;
	/* Its /proc/PID/mem, which reads and writes nothing after an exec. */
	struct descriptor_memory memory;
	/* It has the preload library, and needs no other. Nothing below is then set. */
	bool is_preloaded;

	/* What it is to give dlopen(). */
	const char *library;
	/* The last is NULL where its file cannot be read. */
	struct image *libc, *loader, *program;
	/* All but the deadline and the report. */
	struct load_request request;
	/* It has no handler for SIGCHLD. */
	bool ignores_children;
	/* Unused bytes behind the code of a file that is never unloaded. */
	uint64_t stub;
} inject_target;

/* Fails, with cause and cure, where the library at @path cannot be loaded safely. @path must
 * outlive the result. */
struct inject_target *inject_target_open(pid_t pid, const char *path, GError **error);
void inject_target_free(struct inject_target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(inject_target, inject_target_free)

/* Fails for a thread with a seccomp filter or a shadow stack. One that is gone passes. */
gboolean inject_target_check_thread(const struct inject_target *target, pid_t tid, GError **error);
/* Fails for a process that has exited, has made an exec, is stopped or is traced. */
gboolean inject_target_check_state(struct inject_target *target, GError **error);

/* Whether no thread is in dl_iterate_phdr(), or changes the list of loaded files; and whether none
 * is in dlopen() or dlclose() either. */
bool inject_target_list_is_free(struct inject_target *target);
bool inject_target_loader_is_free(struct inject_target *target);

bool inject_target_has_library(const struct inject_target *target);

bool image_exports(struct image *image, const char *name);
