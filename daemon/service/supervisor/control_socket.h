/* The service's end of the control socket. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The socket that systemd has passed, else a new one at @path that anyone may connect to; or -1.
 * @is_own tells whether the file at @path is the caller's to remove. */
int control_socket_open(const char *path, bool *is_own, GError **error);
