/* Looks sockets up in the kernel's tables by their inodes. It is slow, and for any thread. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "collectors/wall/wait_call.h"

/* Fills in the family and all that follows from it. False unless it is a local socket in profd's
 * own network namespace. */
bool socket_tables_find_local(struct descriptor_facts *facts);

/* The same for those of @wanted that are TCP or UDP sockets in the namespace of @pid, which it
 * removes. @wanted has a struct descriptor_facts under the address of its inode. */
void socket_tables_find_networked(pid_t pid, GHashTable *wanted);
