/* Takes the socket from systemd, or binds it in place of a dead service's. */
#include "daemon/service/supervisor/control_socket.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "base/descriptor.h"

static int refuse(const char *path, const char *cause, GError **error)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
		    "cannot listen at %s: %s.\nName another place with --socket.", path, cause);
	return -1;
}

/* Why what lies at @address must stay; NULL once it is out of the way. */
static const char *clear_place(const struct sockaddr_un *address)
{
	struct stat status;
	if (lstat(address->sun_path, &status) != 0)
		return NULL;
	if (!S_ISSOCK(status.st_mode))
		return "something that is no socket lies there";
	auto_close int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno != ECONNREFUSED)
		return "a service is already running there";
	return unlink(address->sun_path) == 0 ? NULL : g_strerror(errno);
}

static int bind_own(const char *path, GError **error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if (!*path || strlen(path) >= sizeof(address.sun_path))
		return refuse(path, "a socket's path has from 1 to 107 bytes", error);
	g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
	const char *obstacle = clear_place(&address);
	if (obstacle)
		return refuse(path, obstacle, error);

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* Who is not admitted is told why, and how to be. */
	mode_t mask = umask(0111);
	bool is_bound = bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
	umask(mask);
	if (is_bound && listen(fd, SOMAXCONN) == 0)
		return fd;
	refuse(path, g_strerror(errno), error);
	close(fd);
	return -1;
}

int control_socket_open(const char *path, bool *is_own, GError **error)
{
	*is_own = sd_listen_fds(true) < 1;
	if (*is_own)
		return bind_own(path, error);
	if (sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, NULL, 0) > 0 &&
	    g_unix_set_fd_nonblocking(SD_LISTEN_FDS_START, TRUE, NULL))
		return SD_LISTEN_FDS_START;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
		    "systemd has passed a socket that is no listening Unix stream socket.\n"
		    "Give profd.socket one ListenStream= with a path.");
	return -1;
}
