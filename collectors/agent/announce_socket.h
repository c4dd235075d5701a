/* The socket on which agents announce themselves when they start, and after each fork. */
#pragma once

#include <glib.h>
#include <sys/socket.h>

#include "agent/abi/layout.h"

typedef struct door door;

/* Anyone can knock: @sender is the kernel's word for who did. Takes @fd over. @place is as for
 * listener_open(). */
typedef void announcement_handler(void *data, const struct ucred *sender, int fd, int place);

/* Listens under a random name, which it enters in @settings. */
struct door *door_open(struct abi_settings *settings, GError **error);
void door_free(struct door *door);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(door, door_free)

/* Listens on @fd instead, another door's descriptor, and takes it over. */
void door_replace(struct door *door, int fd);

/* Readable when someone knocks. */
int door_descriptor(const struct door *door);

/* Hands on the announcements that have arrived. Never blocks. */
void door_answer(struct door *door, announcement_handler *handler, void *data);

/* Whether some recording in the network namespace of @pid has yet to hear an announcement. */
bool door_any_is_knocked_at(pid_t pid);

/* Whether a knock has been turned away unheard, for want of descriptors. */
bool door_has_missed(const struct door *door);

/* The value of ABI_ENVIRONMENT that adds @settings to @present, which may be NULL. */
char *door_environment(const struct abi_settings *settings, const char *present);
