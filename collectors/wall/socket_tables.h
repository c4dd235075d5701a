/* Looks sockets up in the kernel's tables by their inodes. It is slow, and for any thread. */
#pragma once

#include <glib.h>
#include <stdio.h>
#include <sys/types.h>

#include "collectors/wall/wait_call.h"

/* Fills in the address and the peer of a local socket, if it is in profd's own network namespace.
 */
void socket_tables_find_local(struct descriptor_facts *facts);

/* Fills in the addresses of the TCP sockets of @wanted that are of @family and in the namespace of
 * @pid. @wanted has a struct descriptor_facts under the address of its inode. */
void socket_tables_find_tcp(pid_t pid, int family, GHashTable *wanted);
/* The same from the text of such a table. */
void socket_tables_read_tcp(FILE *table, GHashTable *wanted);
