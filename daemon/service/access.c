/* Reads credentials from sockets and procfs, and compares them. */
#include "daemon/service/access.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "daemon/control/wire.h"
#include "stacks/target/procfs.h"
#include "stacks/target/scope.h"

#define SERVICE_USER "profd-worker"
/* Reserved, and so no one's. `nobody` will not do: other programs run as that. */
#define SPARE_ID 65533

struct peer *peer_new(struct ucred credentials, enum standing standing)
{
	struct peer *peer = g_rc_box_new0(struct peer);
	*peer = (struct peer){ .credentials = credentials, .standing = standing };
	return peer;
}

struct peer *peer_of_socket(int socket)
{
	socklen_t size = 0;
	getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	struct peer *peer = g_rc_box_alloc0(sizeof(*peer) + size);
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer->groups, &size) == 0)
		peer->group_count = size / sizeof(gid_t);
	peer->credentials = (struct ucred){ 0, SPARE_ID, SPARE_ID };
	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer->credentials,
		   &(socklen_t){ sizeof(peer->credentials) });
	uid_t uid = peer->credentials.uid;
	peer->standing = uid == 0 || uid == geteuid() ? PEER_ADMINISTRATOR : PEER_USER;
	return peer;
}

struct ucred access_service_account(void)
{
	if (geteuid() != 0)
		return (struct ucred){ getpid(), geteuid(), getegid() };
	const struct passwd *user = getpwnam(SERVICE_USER);
	return (struct ucred){ getpid(), user ? user->pw_uid : SPARE_ID,
			       user ? user->pw_gid : SPARE_ID };
}

gid_t access_find_group(const char *name)
{
	const struct group *group = getgrnam(name);
	guint64 number = NO_GROUP;
	if (!group)
		g_ascii_string_to_unsigned(name, 10, 0, NO_GROUP, &number, NULL);
	return group ? group->gr_gid : (gid_t)number;
}

static bool is_member(const struct peer *peer, gid_t group)
{
	for (size_t i = 0; i < peer->group_count; i++)
		if (peer->groups[i] == group)
			return true;
	return peer->credentials.gid == group;
}

gboolean access_admit(const struct peer *peer, const struct config *config, gid_t group,
		      GError **error)
{
	if (peer->standing != PEER_USER)
		return TRUE;
	if (geteuid() != 0)
		return refuse_as(FORBIDDEN, error,
				 "this service runs without root, and serves only its own user.\n"
				 "Use the system's service.");
	return config->is_open_to_all || is_member(peer, group) ||
	       refuse_as(FORBIDDEN, error,
			 "the service is for members of the group %s.\nRun `sudo usermod -aG %s "
			 "$USER` and log in again, or set `users = all` in profd.conf.",
			 config->group, config->group);
}

gboolean access_check_namespace(const struct peer *peer, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/pid", peer->credentials.pid);
	struct stat theirs, ours;
	if (stat(path, &theirs) == 0 && stat("/proc/self/ns/pid", &ours) == 0 &&
	    theirs.st_ino == ours.st_ino)
		return TRUE;
	return refuse_as(UNAVAILABLE, error,
			 "the service runs in another pid namespace.\n"
			 "Run profd where the service runs, with the pids that are shown there.");
}

static bool has_only_id(const char *status, const char *key, unsigned id)
{
	g_autofree char *line = g_strdup_printf("\n%s:\t%u\t%u\t%u\t", key, id, id, id);
	return strstr(status, line) != NULL;
}

/* The kernel gives an undumpable process's files to root. */
static bool is_dumpable_by(pid_t tid, uid_t uid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", tid);
	struct stat status;
	return stat(path, &status) == 0 && status.st_uid == uid;
}

static bool has_capabilities_here(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/user", tid);
	struct stat theirs, ours;
	return procfs_status_number(tid, "CapPrm", 16) != 0 &&
	       (stat(path, &theirs) != 0 || stat("/proc/self/ns/user", &ours) != 0 ||
		theirs.st_ino == ours.st_ino);
}

static gboolean check_owner(const struct peer *peer, pid_t pid, pid_t tid, GError **error)
{
	const struct ucred *asker = &peer->credentials;
	g_autofree char *status = procfs_read(NULL, "%d/status", tid);
	if (procfs_status_number(tid, "Uid", 10) != asker->uid)
		return refuse_as(FORBIDDEN, error,
				 "pid %d belongs to another user.\nRun with sudo, or as that user.",
				 pid);
	g_autofree char *other_group =
		scope_describe_other_group(pid, asker->gid, peer->groups, peer->group_count);
	if (other_group)
		return refuse_as(FORBIDDEN, error, "pid %d %s", pid, other_group);
	if (!status || !has_only_id(status, "Uid", asker->uid) ||
	    !has_only_id(status, "Gid", asker->gid) || !is_dumpable_by(tid, asker->uid) ||
	    has_capabilities_here(tid))
		return refuse_as(FORBIDDEN, error,
				 "pid %d has more rights than you, or has made itself undumpable.\n"
				 "Run with sudo.",
				 pid);
	return TRUE;
}

int access_open_target(const struct peer *peer, pid_t pid, GError **error)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	pid_t tid = pidfd >= 0 ? procfs_live_thread(pid) : 0;
	g_autoptr(GError) refusal = NULL;
	if (tid && peer->standing == PEER_USER)
		check_owner(peer, pid, tid, &refusal);
	/* If it still lives, the pid was its own all the while. */
	if (!tid || poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, 0) != 0)
		g_set_error(error, REFUSAL, REASON(NOT_FOUND),
			    "there is no process %d.\nFind its pid with `pgrep NAME` or `ps`.",
			    pid);
	else if (refusal)
		g_propagate_error(error, g_steal_pointer(&refusal));
	else
		return pidfd;
	descriptor_close(&pidfd);
	return -1;
}

int access_open_memory(struct ucred user, pid_t pid)
{
	g_autoptr(peer) peer = peer_new(user, PEER_USER);
	/* Before too: until its exec, a child of vfork() has the memory of its parent. */
	auto_close int before = access_open_target(peer, pid, NULL);
	g_autofree char *path =
		g_strdup_printf("/proc/%d/task/%d/mem", pid, procfs_live_thread(pid));
	int memory = before < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
	auto_close int after = memory < 0 ? -1 : access_open_target(peer, pid, NULL);
	/* The file of a memory that an exec has replaced is empty. */
	if (after >= 0 && pread(memory, &(char){ 0 }, 1, 0) != 0 &&
	    poll(&(struct pollfd){ before, POLLIN, 0 }, 1, 0) == 0)
		return memory;
	descriptor_close(&memory);
	errno = EPERM;
	return -1;
}

static unsigned read_id(const char *status, const char *label)
{
	char *rest = strstr(status, label) + strlen(label);
	unsigned real = strtoul(rest, &rest, 10);
	return real ?: strtoul(rest, NULL, 10);
}

bool access_find_user(pid_t tid, struct ucred *user)
{
	g_autofree char *status = procfs_read(NULL, "%d/status", tid);
	if (!status || !strstr(status, "\nGid:"))
		return false;
	*user = (struct ucred){ 0, read_id(status, "\nUid:"), read_id(status, "\nGid:") };
	return true;
}

uid_t access_find_account(pid_t tid, uid_t uid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/user", tid);
	uid_t owner = 0;
	for (int inner = open(path, O_RDONLY | O_CLOEXEC), outer; inner >= 0; inner = outer) {
		outer = ioctl(inner, NS_GET_PARENT);
		if (outer >= 0)
			ioctl(inner, NS_GET_OWNER_UID, &owner);
		close(inner);
	}
	return owner ?: uid;
}
