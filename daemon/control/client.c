/* Connects, asks, and cuts the stream that follows into packets without ever waiting for one. */
#include "daemon/control/client.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/descriptor_passing.h"
#include "proto/stream_format.h"

#define PATIENCE_SECONDS 60
#define SIGNAL_CHECK_MS 200
#define READ_SIZE (256u << 10)
#define LONGEST_PREFIX 5

const char *client_socket_path(const char *typed)
{
	return typed ?: g_getenv(SOCKET_VARIABLE) ?: DEFAULT_SOCKET;
}

static int connect_to(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if (!*path || strlen(path) >= sizeof(address.sun_path)) {
		errno = *path ? ENAMETOOLONG : ENOENT;
		return -1;
	}
	g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	int failure = errno;
	close(fd);
	errno = failure;
	return -1;
}

int client_connect(const char *path, GError **error)
{
	if (!*path) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
			    "the service is turned off by an empty " SOCKET_VARIABLE
			    " or --socket.\nUnset it, or name the service's socket.");
		return -1;
	}
	int fd = connect_to(path);
	if (fd < 0) {
		int failure = errno;
		bool is_absent = failure == ENOENT || failure == ECONNREFUSED;
		g_set_error(error, G_FILE_ERROR,
			    is_absent ? G_FILE_ERROR_NOENT : G_FILE_ERROR_FAILED,
			    "cannot reach the service at %s: %s.\nStart it with `sudo systemctl "
			    "enable --now profd`, or name its socket with --socket.",
			    path, is_absent ? "it is not running" : g_strerror(failure));
		return -1;
	}
	struct ucred server = { .uid = (uid_t)-1 };
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){ sizeof(server) });
	if (server.uid == 0 || server.uid == geteuid())
		return fd;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
		    "%s is served by uid %u, who is neither you nor root.\n"
		    "Name another socket with --socket.",
		    path, server.uid);
	close(fd);
	return -1;
}

/* A recording blocks these signals before it opens. */
static bool is_interrupted(void)
{
	sigset_t pending;
	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

static bool receive(int socket, uint8_t *bytes, size_t size, uint64_t deadline)
{
	for (size_t done = 0; done < size;) {
		if (poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, SIGNAL_CHECK_MS) <= 0) {
			if (clock_now() > deadline || is_interrupted())
				return false;
			continue;
		}
		ssize_t got = recv(socket, bytes + done, size - done, 0);
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

/* Sets @size once that has come. */
static Profd__V1__Reply *receive_reply(int socket, uint64_t deadline, size_t *size)
{
	uint8_t prefix[LENGTH_SIZE];
	if (!receive(socket, prefix, sizeof(prefix), deadline))
		return NULL;
	*size = wire_length(prefix);
	if (*size > LARGEST_REPLY)
		return NULL;
	g_autofree uint8_t *bytes = g_malloc(*size + 1);
	return receive(socket, bytes, *size, deadline)
		       ? profd__v1__reply__unpack(NULL, *size, bytes)
		       : NULL;
}

void client_send(int socket, const Profd__V1__Request *request, int descriptor)
{
	g_autoptr(GBytes) bytes = wire_pack(&request->base);
	/* A service that closes at once has still said why. */
	send_with_descriptor(socket, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
			     descriptor);
}

Profd__V1__Reply *client_await_reply(int socket, unsigned extra_seconds, GError **error)
{
	size_t size = 0;
	g_autoptr(Profd__V1__Reply) reply = receive_reply(
		socket, clock_now() + (PATIENCE_SECONDS + extra_seconds) * SECOND, &size);
	if (size > LARGEST_REPLY)
		g_set_error(error, REFUSAL, REASON(OVER_LIMIT),
			    "the service's answer is larger than %u MiB, which is the limit.\n"
			    "Take so large a dump without the service: with sudo, and no --socket.",
			    LARGEST_REPLY >> 20);
	else if (!reply)
		g_set_error(error, REFUSAL, REASON(UNAVAILABLE),
			    "the service did not answer.\nSee why with `journalctl -u profd`.");
	else if (reply->refusal)
		g_set_error_literal(error, REFUSAL, reply->refusal->reason,
				    reply->refusal->message);
	else
		return g_steal_pointer(&reply);
	return NULL;
}

Profd__V1__Reply *client_ask(int socket, const Profd__V1__Request *request, int descriptor,
			     unsigned extra_seconds, GError **error)
{
	client_send(socket, request, descriptor);
	return client_await_reply(socket, extra_seconds, error);
}

Profd__V1__Reply *client_ask_once(const char *path, const Profd__V1__Request *request,
				  GError **error)
{
	auto_close int socket = client_connect(path, error);
	return socket < 0 ? NULL : client_ask(socket, request, -1, 0, error);
}

void client_tell(const char *path, const Profd__V1__Request *request)
{
	auto_close int socket = client_connect(path, NULL);
	if (socket >= 0)
		client_send(socket, request, -1);
}

Profd__V1__Reply *client_get_status(const char *path, GError **error)
{
	Profd__V1__GetStatus ask = PROFD__V1__GET_STATUS__INIT;
	g_autoptr(Profd__V1__Reply) reply =
		client_ask_once(path, REQUEST(GET_STATUS, get_status, &ask), error);
	if (!reply || (reply->status && reply->status->tally && reply->status->history))
		return g_steal_pointer(&reply);
	g_set_error(
		error, REFUSAL, REASON(FAILED),
		"what listens at %s is not profd's service.\nName another socket with --socket.",
		path);
	return NULL;
}

gboolean client_check_kernel_events(const char *path, GError **error)
{
	g_autoptr(Profd__V1__Reply) reply = client_get_status(path, error);
	return reply &&
	       (reply->status->kernel_events_per_user ||
		refuse_as(UNAVAILABLE, error,
			  "the service is older than this profd, and has no kernel events.\n"
			  "After an upgrade, run `sudo systemctl restart profd`."));
}

GStrv client_absolute_paths(const char *const *paths)
{
	g_autoptr(GStrvBuilder) absolute = g_strv_builder_new();
	for (; paths && *paths; paths++) {
		g_autofree char *path = g_canonicalize_filename(*paths, NULL);
		g_strv_builder_add(absolute, path);
	}
	return g_strv_builder_end(absolute);
}

/* How many bytes the packet's tag and length take; 0 where they are not all there. */
static size_t measure_packet(const uint8_t *bytes, size_t size, size_t *length)
{
	*length = 0;
	for (size_t i = 1; i < MIN(size, LONGEST_PREFIX); i++) {
		*length |= (size_t)(bytes[i] & 0x7f) << 7 * (i - 1);
		if (bytes[i] < 0x80)
			return i + 1;
	}
	return 0;
}

bool client_read_packets(int socket, GByteArray *unread, packet_handler *handler, void *data)
{
	guint before = unread->len;
	g_byte_array_set_size(unread, before + READ_SIZE);
	ssize_t got = TEMP_FAILURE_RETRY(recv(socket, unread->data + before, READ_SIZE, 0));
	g_byte_array_set_size(unread, before + MAX(got, 0));

	size_t used = 0, prefix, length;
	while ((prefix = measure_packet(unread->data + used, unread->len - used, &length)) &&
	       prefix + length <= unread->len - used) {
		Profd__V1__Packet *packet =
			profd__v1__packet__unpack(NULL, length, unread->data + used + prefix);
		if (!packet)
			return false;
		handler(packet, data);
		message_free(packet);
		used += prefix + length;
	}
	g_byte_array_remove_range(unread, 0, used);
	return got > 0 && unread->len <= STREAM_MAX_PACKET_SIZE + LONGEST_PREFIX;
}
