/* Users that profd acts for: the one who ran sudo, or the one that a command is to run as. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct account {
	uid_t uid;
	gid_t gid;
	/* Of gid_t. */
	GArray *groups;
	/* NULL for a number that the system does not list. */
	char *name, *home, *shell;
} account;

/* By name or by number. NULL if the system lists no such user. */
struct account *account_find(const char *name);
/* NULL unless profd runs as root through sudo. */
struct account *account_of_sudo_user(void);
void account_free(struct account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(account, account_free)

/* Gives up root for good. Safe between fork and exec. False with errno set. */
bool account_become(const struct account *account);

/* For root: whether @account has the rights to read the file at @path. */
bool account_may_read(const struct account *account, const char *path);

/* Takes @environment, and returns it with the variables that say who the user is. */
char **account_adapt_environment(const struct account *account, char **environment);

/* Under sudo, makes the user who ran it the owner of the file behind @fd. */
void give_to_sudo_user(int fd);
