/* The address that the HTTP listener binds. Hosts are numbers: the service asks no name server. */
#pragma once

#include <glib.h>

/* "HOST:PORT" for "7070", "localhost:7070", "[::]:7070" and the like. With no host it is loopback.
 * @name is what a message calls the setting. */
char *address_complete(const char *name, const char *typed, GError **error);

/* A socket that listens on a complete address, or -1. It may take the port of the socket
 * @predecessor, which is -1 for none and goes on listening. */
int address_listen(const char *address, int predecessor, GError **error);

/* The address that @socket is bound to. */
char *address_of_socket(int socket);
