/* Accepts connections on an abstract socket, and takes one descriptor from each. */
#include "collectors/agent/announce_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/descriptor_passing.h"
#include "base/failure.h"
#include "collectors/agent/finder.h"

/* Connections that have not spoken yet. Past this, the oldest is dropped. */
#define WAITING_LIMIT 128
#define NAME_PREFIX "profd-"

struct door {
	/* The spare is given up to turn a knock away, which would otherwise stay pending. */
	int fd, spare;
	GQueue waiting;
	bool has_missed;
};

struct door *door_open(struct abi_settings *settings, GError **error)
{
	g_snprintf(settings->socket_name, sizeof(settings->socket_name), NAME_PREFIX "%08x%08x%08x",
		   g_random_int(), g_random_int(), g_random_int());
	settings->socket_uid = geteuid();
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = offsetof(struct sockaddr_un, sun_path) + 1 +
			g_strlcpy(address.sun_path + 1, settings->socket_name,
				  sizeof(address.sun_path) - 1);

	g_autoptr(door) door = g_new0(struct door, 1);
	door->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	door->spare = eventfd(0, EFD_CLOEXEC);
	if (door->fd < 0 || bind(door->fd, (struct sockaddr *)&address, length) < 0 ||
	    listen(door->fd, SOMAXCONN) < 0) {
		collector_set_error(error,
				    "cannot open the socket for agents: %s.\n"
				    "Let profd use Unix sockets.",
				    g_strerror(errno));
		return NULL;
	}
	return g_steal_pointer(&door);
}

void door_free(struct door *door)
{
	while (door->waiting.length)
		close(GPOINTER_TO_INT(g_queue_pop_head(&door->waiting)));
	if (door->fd >= 0)
		close(door->fd);
	if (door->spare >= 0)
		close(door->spare);
	g_free(door);
}

void door_replace(struct door *door, int fd)
{
	close(door->fd);
	door->fd = fd;
	fcntl(fd, F_SETFL, O_NONBLOCK);
}

int door_descriptor(const struct door *door)
{
	return door->fd;
}

/* False if @connection has not spoken yet. Otherwise it is closed. */
static bool hear(struct door *door, int connection, announcement_handler *handler, void *data)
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

	/* With no place held, the descriptor is the agent's own, and shares its locks. */
	if (fd >= 0 && announcement.listener < 0) {
		int sent = fd;
		fd = fcntl(sent, F_GET_SEALS) >= 0 ? finder_reopen(sent) : -1;
		close(sent);
	}
	door->has_missed |= fd < 0 && size == sizeof(announcement);
	if (fd >= 0 && size == sizeof(announcement) && peer.pid > 0)
		handler(data, &peer, fd, announcement.listener);
	else if (fd >= 0)
		close(fd);
	return true;
}

static void hear_or_keep(struct door *door, int connection, announcement_handler *handler,
			 void *data)
{
	if (!hear(door, connection, handler, data))
		g_queue_push_tail(&door->waiting, GINT_TO_POINTER(connection));
	if (door->waiting.length <= WAITING_LIMIT)
		return;
	close(GPOINTER_TO_INT(g_queue_pop_head(&door->waiting)));
	door->has_missed = true;
}

static void turn_away(struct door *door)
{
	close(door->spare);
	int connection = accept4(door->fd, NULL, NULL, SOCK_CLOEXEC);
	door->has_missed |= connection >= 0;
	if (connection >= 0)
		close(connection);
	door->spare = eventfd(0, EFD_CLOEXEC);
}

void door_answer(struct door *door, announcement_handler *handler, void *data)
{
	for (guint i = door->waiting.length; i > 0; i--)
		hear_or_keep(door, GPOINTER_TO_INT(g_queue_pop_head(&door->waiting)), handler,
			     data);
	for (int i = 0; i < SOMAXCONN; i++) {
		int connection = accept4(door->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (connection < 0 && errno == EMFILE && door->spare >= 0)
			turn_away(door);
		if (connection < 0)
			return;
		hear_or_keep(door, connection, handler, data);
	}
}

/* A connection is listed under its door's name until the recording has heard and closed it. Only
 * the door itself has the flag of a socket that accepts. */
bool door_any_is_knocked_at(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/net/unix", pid);
	g_autofree char *sockets = NULL;
	return g_file_get_contents(path, &sockets, NULL, NULL) &&
	       g_regex_match_simple("^\\S+ \\S+ \\S+ 0+ .* @" NAME_PREFIX "[0-9a-f]{24}$", sockets,
				    G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

bool door_has_missed(const struct door *door)
{
	return door->has_missed;
}

char *door_environment(const struct abi_settings *settings, const char *present)
{
	GString *value = g_string_new(present);
	if (value->len)
		g_string_append_c(value, ',');
	for (size_t i = 0; i < sizeof(*settings); i++)
		g_string_append_printf(value, "%02x", ((const uint8_t *)settings)[i]);
	return g_string_free(value, FALSE);
}
