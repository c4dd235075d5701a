/* Looks users up, and reads the variables that sudo sets. */
#include "base/account.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/wait.h>
#include <unistd.h>

static bool parse_id(const char *text, guint64 *id)
{
	return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

static bool find_sudo_ids(guint64 *user, guint64 *group)
{
	return geteuid() == 0 && parse_id(g_getenv("SUDO_UID"), user) &&
	       parse_id(g_getenv("SUDO_GID"), group);
}

/* @entry may be NULL. */
static struct account *account_new(uid_t uid, gid_t gid, const struct passwd *entry)
{
	struct account *account = g_new(struct account, 1);
	*account = (struct account){ .uid = uid,
				     .gid = gid,
				     .groups = g_array_new(FALSE, FALSE, sizeof(gid_t)) };
	if (!entry)
		return account;
	account->name = g_strdup(entry->pw_name);
	account->home = g_strdup(entry->pw_dir);
	account->shell = g_strdup(entry->pw_shell);
	int count = NGROUPS_MAX;
	g_autofree gid_t *groups = g_new(gid_t, count);
	getgrouplist(account->name, gid, groups, &count);
	g_array_append_vals(account->groups, groups, MIN(count, NGROUPS_MAX));
	return account;
}

struct account *account_find(const char *name)
{
	guint64 number;
	const struct passwd *entry = getpwnam(name);
	if (!entry && parse_id(name, &number))
		entry = getpwuid(number);
	return entry ? account_new(entry->pw_uid, entry->pw_gid, entry) : NULL;
}

struct account *account_of_sudo_user(void)
{
	guint64 user, group;
	return find_sudo_ids(&user, &group) ? account_new(user, group, getpwuid(user)) : NULL;
}

void account_free(struct account *account)
{
	g_array_unref(account->groups);
	g_free(account->name);
	g_free(account->home);
	g_free(account->shell);
	g_free(account);
}

bool account_become(const struct account *account)
{
	return setgroups(account->groups->len, (const gid_t *)account->groups->data) == 0 &&
	       setresgid(account->gid, account->gid, account->gid) == 0 &&
	       setresuid(account->uid, account->uid, account->uid) == 0;
}

/* Only the kernel knows all the rules, such as ACLs. Where it cannot be asked, the answer is yes.
 */
bool account_may_read(const struct account *account, const char *path)
{
	pid_t child = fork();
	if (child == 0)
		_exit(account_become(account) && access(path, R_OK) != 0);
	int status = 0;
	return child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status == 0;
}

char **account_adapt_environment(const struct account *account, char **environment)
{
	const char *const variables[][2] = {
		{ "USER", account->name },
		{ "LOGNAME", account->name },
		{ "HOME", account->home },
		{ "SHELL", account->shell },
		{ "SUDO_UID" },
		{ "SUDO_GID" },
		{ "SUDO_USER" },
		{ "SUDO_HOME" },
		{ "SUDO_COMMAND" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		const char *name = variables[i][0], *value = variables[i][1];
		environment = value ? g_environ_setenv(environment, name, value, TRUE)
				    : g_environ_unsetenv(environment, name);
	}
	return environment;
}

void give_to_sudo_user(int fd)
{
	guint64 user, group;
	if (!find_sudo_ids(&user, &group))
		return;
	/* On a file system without owners the output is still worth having. */
	int ignored G_GNUC_UNUSED = fchown(fd, user, group);
}
