/* What a new program is to inherit of profd. Nothing here allocates, so it serves after vfork(). */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Learns the library's own path, before the program can change its folder or its root. */
void inheritance_start(void);

/* Before an object's constructors: takes the library out of the environment if it is Go's. */
void inheritance_on_load(const struct dl_phdr_info *info);

/* The call that starts a program, given its environment. */
typedef int program_starter(void *data, char *const environment[]);

/* Returns what @start does, with an @environment that suits the program: without the preload
 * library where that would not load. With @searches, a bare @program is sought in PATH. */
int inheritance_pass_on(const char *program, bool searches, char *const environment[],
			program_starter *start, void *data);

/* For system() and popen(), which take no environment: changes the process's own. */
void inheritance_suit_shell(void);
