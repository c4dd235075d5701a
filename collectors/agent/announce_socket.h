/* The socket on which agents announce themselves when they start, and after each fork. */
#pragma once

#include <glib.h>
#include <sys/socket.h>

#include "agent/abi/layout.h"

typedef struct announce_socket {
	/* The spare is given up to refuse a connection, which would otherwise stay pending. */
	int fd, spare;
	GQueue waiting;
	/* A connection has been closed unread, for want of descriptors. */
	bool has_missed;
} announce_socket;

/* Anyone can connect: @sender is the kernel's word for who did. Takes @fd over. @slot is as for
 * listener_open(). */
typedef void announcement_handler(void *data, const struct ucred *sender, int fd, int slot);

/* Listens under a random name, which it enters in @settings. */
struct announce_socket *announce_socket_open(struct abi_settings *settings, GError **error);
void announce_socket_free(struct announce_socket *announcements);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(announce_socket, announce_socket_free)

/* Listens on @fd instead, another announce socket's descriptor, and takes it over. */
void announce_socket_replace(struct announce_socket *announcements, int fd);

/* Hands on the announcements that have arrived. Never blocks. */
void announce_socket_read(struct announce_socket *announcements, announcement_handler *handler,
			  void *data);

/* Whether some recording in the network namespace of @pid has yet to hear an announcement. */
bool announce_socket_any_is_pending(pid_t pid);

/* The value of ABI_ENVIRONMENT that adds @settings to @present, which may be NULL. */
char *announce_socket_environment(const struct abi_settings *settings, const char *present);
