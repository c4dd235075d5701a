/* The descriptor through which an ordinary user's later attach opens the memfd. The agent keeps
 * one only where there is no other way in, and the program can neither read nor write it. */
#pragma once

#include <stdbool.h>

#include <profd/agent.h>

/* Opens the file behind @fd again, with locks of its own. Returns a negated errno on failure. */
int descriptor_reopen(int fd, int flags);

/* Keeps a way to the memfd @fd, unless the process's user can open its mapping. */
void descriptor_keep(int fd);

/* In a child: closes the parent's. */
void descriptor_drop(void);

/* Opens the memfd by whichever way is left, or returns a negated errno. */
int descriptor_open_memory(void);

/* For the wrappers, which show it as closed. */
PROFD_API bool profd_descriptor_is_ours(int fd);
