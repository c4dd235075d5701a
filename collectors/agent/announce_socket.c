/* Accepts connections on an abstract socket, and takes one descriptor from each. */
#include "collectors/agent/announce_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/descriptor_passing.h"
#include "base/failure.h"
#include "collectors/agent/finder.h"
#include "stacks/target/procfs.h"

/* Connections that have not spoken yet. Past this, the oldest is dropped. */
#define WAITING_LIMIT 128
#define NAME_PREFIX "profd-"

struct announce_socket *announce_socket_open(struct abi_settings *settings, GError **error)
{
	g_snprintf(settings->socket_name, sizeof(settings->socket_name), NAME_PREFIX "%08x%08x%08x",
		   g_random_int(), g_random_int(), g_random_int());
	settings->socket_uid = geteuid();
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = offsetof(struct sockaddr_un, sun_path) + 1 +
			g_strlcpy(address.sun_path + 1, settings->socket_name,
				  sizeof(address.sun_path) - 1);

	g_autoptr(announce_socket) announcements = g_new0(struct announce_socket, 1);
	announcements->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	announcements->spare = eventfd(0, EFD_CLOEXEC);
	if (announcements->fd < 0 ||
	    bind(announcements->fd, (struct sockaddr *)&address, length) < 0 ||
	    listen(announcements->fd, SOMAXCONN) < 0) {
		collector_set_error(error,
				    "cannot open the socket for agents: %s.\n"
				    "Let profd use Unix sockets.",
				    g_strerror(errno));
		return NULL;
	}
	return g_steal_pointer(&announcements);
}

void announce_socket_free(struct announce_socket *announcements)
{
	while (announcements->waiting.length)
		close(GPOINTER_TO_INT(g_queue_pop_head(&announcements->waiting)));
	descriptor_close(&announcements->fd);
	descriptor_close(&announcements->spare);
	g_free(announcements);
}

void announce_socket_replace(struct announce_socket *announcements, int fd)
{
	close(announcements->fd);
	announcements->fd = fd;
	fcntl(fd, F_SETFL, O_NONBLOCK);
}

/* False if @connection has not spoken yet. Otherwise it is closed. */
static bool hear(struct announce_socket *announcements, int connection,
		 announcement_handler *handler, void *data)
{
	struct abi_announcement announcement = { 0 };
	int fd;
	ssize_t size = receive_with_descriptor(connection, &announcement, sizeof(announcement),
					       MSG_DONTWAIT, &fd);
	if (size < 0 && errno == EAGAIN)
		return false;
	struct ucred peer = { 0 };
	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	close(connection);

	/* With no slot held, the descriptor is the agent's own, and shares its locks. */
	if (fd >= 0 && announcement.listener < 0) {
		int sent = fd;
		fd = fcntl(sent, F_GET_SEALS) >= 0 ? finder_reopen(sent) : -1;
		close(sent);
	}
	announcements->has_missed |= fd < 0 && size == sizeof(announcement);
	if (fd >= 0 && size == sizeof(announcement) && peer.pid > 0)
		handler(data, &peer, fd, announcement.listener);
	else if (fd >= 0)
		close(fd);
	return true;
}

static void hear_or_keep(struct announce_socket *announcements, int connection,
			 announcement_handler *handler, void *data)
{
	if (!hear(announcements, connection, handler, data))
		g_queue_push_tail(&announcements->waiting, GINT_TO_POINTER(connection));
	if (announcements->waiting.length <= WAITING_LIMIT)
		return;
	close(GPOINTER_TO_INT(g_queue_pop_head(&announcements->waiting)));
	announcements->has_missed = true;
}

static void refuse_connection(struct announce_socket *announcements)
{
	close(announcements->spare);
	int connection = accept4(announcements->fd, NULL, NULL, SOCK_CLOEXEC);
	announcements->has_missed |= connection >= 0;
	descriptor_close(&connection);
	announcements->spare = eventfd(0, EFD_CLOEXEC);
}

void announce_socket_read(struct announce_socket *announcements, announcement_handler *handler,
			  void *data)
{
	for (guint i = announcements->waiting.length; i > 0; i--)
		hear_or_keep(announcements,
			     GPOINTER_TO_INT(g_queue_pop_head(&announcements->waiting)), handler,
			     data);
	/* An accept4() that finds nothing has still made a socket, and each drain comes here. */
	struct pollfd listener = { .fd = announcements->fd, .events = POLLIN };
	if (poll(&listener, 1, 0) == 0)
		return;
	for (int i = 0; i < SOMAXCONN; i++) {
		int connection =
			accept4(announcements->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (connection < 0 && errno == EMFILE && announcements->spare >= 0)
			refuse_connection(announcements);
		if (connection < 0)
			return;
		hear_or_keep(announcements, connection, handler, data);
	}
}

/* A connection is listed under its announce socket's name until the recording has heard and closed
 * it. Only the announce socket itself has the flag of a socket that accepts. */
bool announce_socket_any_is_pending(pid_t pid)
{
	g_autofree char *sockets = procfs_read(NULL, "%d/net/unix", pid);
	return sockets &&
	       g_regex_match_simple("^\\S+ \\S+ \\S+ 0+ .* @" NAME_PREFIX "[0-9a-f]{24}$", sockets,
				    G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

char *announce_socket_environment(const struct abi_settings *settings, const char *present)
{
	GString *value = g_string_new(present);
	if (value->len)
		g_string_append_c(value, ',');
	for (size_t i = 0; i < sizeof(*settings); i++)
		g_string_append_printf(value, "%02x", ((const uint8_t *)settings)[i]);
	return g_string_free(value, FALSE);
}
