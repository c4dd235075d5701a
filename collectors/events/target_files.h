/* The files in which a target's probes are looked for: those that it has mapped, or under `record`
 * the command's program and the libraries that this is linked with. */
#pragma once

#include "collectors/events/kernel_event.h"
#include "stacks/target/image/elf_file.h"

struct target_file {
	struct elf_file *elf;
	/* As the target sees it. */
	char *path;
	/* A descriptor of the target's root folder, or OWN_ROOT. */
	int root;
};

/* Of struct target_file. With a NULL @name, all of them. Else @name is a path, the name of one of
 * them with or without its ".so" and version, a program on PATH, or a library of the system's. */
GPtrArray *target_files_find(const struct probe_target *target, const char *name);
