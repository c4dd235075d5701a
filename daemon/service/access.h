/* Who a client is, and which processes they may name. The kernel judges again at each sample. */
#pragma once

#include <sys/socket.h>

#include "daemon/service/config.h"

enum standing {
	/* Sees what is their own. */
	PEER_USER,
	/* Whoever has HTTP's token: sees every process, and no one's recordings. */
	PEER_SCRAPER,
	/* Root, or whoever runs the service. */
	PEER_ADMINISTRATOR,
};

/* Shared as a GRcBox. */
typedef struct peer {
	struct ucred credentials;
	enum standing standing;
	size_t group_count;
	gid_t groups[];
} peer;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(peer, g_rc_box_release)

/* By the credentials that the kernel took when the client connected. */
struct peer *peer_of_socket(int socket);
struct peer *peer_new(struct ucred credentials, enum standing standing);

/* The account of workers that act for no one user. */
struct ucred access_service_account(void);

#define NO_GROUP ((gid_t)-1)
/* NO_GROUP where there is none of that name. */
gid_t access_find_group(const char *name);

/* Whether @peer may use the service at all. @group is that of @config. */
gboolean access_admit(const struct peer *peer, const struct config *config, gid_t group,
		      GError **error);

/* Whether pids mean the same to @peer as to the service. */
gboolean access_check_namespace(const struct peer *peer, GError **error);

/* A pidfd of the very process that was checked, or -1. */
int access_open_target(const struct peer *peer, pid_t pid, GError **error);

/* /proc/@pid/mem, for reading, if @user may name that process; else -1 with errno set. */
int access_open_memory(struct ucred user, pid_t pid);

/* The real ids of @tid, or the effective ones where those are root's. False if it is gone. */
bool access_find_user(pid_t tid, struct ucred *user);
/* Whose share of a limit @tid takes: that of the maker of the outermost user namespace around it,
 * who may have many uids there, or else that of its own @uid. */
uid_t access_find_account(pid_t tid, uid_t uid);
