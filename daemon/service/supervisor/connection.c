/* Reads one request, and writes a queue of shared buffers. */
#include "daemon/service/supervisor/connection.h"

#include <errno.h>
#include <glib-unix.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/descriptor_passing.h"
#include "daemon/service/control_request.h"

#define TIME_TO_ASK (10 * SECOND)
#define TIME_TO_TAKE (60 * SECOND)
#define MOST_IDLE_FOR_A_USER 64

static gboolean on_ready(int socket, GIOCondition condition, void *data);

/* A hang-up is told whatever is asked for. */
static void watch(struct connection *connection)
{
	GIOCondition wanted = G_IO_HUP | G_IO_ERR;
	if (connection->received)
		wanted |= G_IO_IN;
	if (connection->backlog || connection->is_finishing)
		wanted |= G_IO_OUT;
	if (wanted == connection->watched)
		return;
	g_clear_handle_id(&connection->watch, g_source_remove);
	connection->watch = g_unix_fd_add(connection->socket, wanted, on_ready, connection);
	connection->watched = wanted;
}

static void make_room(struct connections *set, uid_t uid)
{
	struct connection *oldest = NULL;
	unsigned count = 0;
	for (GList *link = set->all.tail; link; link = link->prev) {
		struct connection *other = link->data;
		if (other->received && other->peer->credentials.uid == uid) {
			oldest = other;
			count++;
		}
	}
	if (count >= MOST_IDLE_FOR_A_USER)
		connection_free(oldest);
}

struct connection *connection_new(struct connections *set, int socket, struct peer *peer)
{
	make_room(set, peer->credentials.uid);
	g_unix_set_fd_nonblocking(socket, TRUE, NULL);
	struct connection *connection = g_new(struct connection, 1);
	*connection = (struct connection){
		.set = set,
		.peer = g_rc_box_acquire(peer),
		.socket = socket,
		.descriptor = -1,
		.received = g_byte_array_new(),
		.deadline = clock_now() + TIME_TO_ASK,
	};
	g_queue_push_tail(&set->all, connection);
	watch(connection);
	return connection;
}

void connection_free(struct connection *connection)
{
	if (connection->watcher.closed)
		connection->watcher.closed(connection->watcher.data, connection);
	g_queue_remove(&connection->set->all, connection);
	g_source_remove(connection->watch);
	close(connection->socket);
	descriptor_close(&connection->descriptor);
	g_clear_pointer(&connection->received, g_byte_array_unref);
	g_queue_clear_full(&connection->queue, (GDestroyNotify)g_bytes_unref);
	g_rc_box_release(connection->peer);
	g_free(connection);
}

void connection_send(struct connection *connection, GBytes *bytes)
{
	g_queue_push_tail(&connection->queue, g_bytes_ref(bytes));
	connection->backlog += g_bytes_get_size(bytes);
	watch(connection);
}

void connection_reply(struct connection *connection, const Profd__V1__Reply *reply)
{
	g_autoptr(GBytes) bytes = wire_pack(&reply->base);
	connection_send(connection, bytes);
}

void connection_finish(struct connection *connection)
{
	g_clear_pointer(&connection->received, g_byte_array_unref);
	connection->watcher = (struct connection_watcher){ 0 };
	connection->is_finishing = true;
	connection->deadline = clock_now() + TIME_TO_TAKE;
	watch(connection);
}

void connection_refuse(struct connection *connection, const GError *error)
{
	g_autoptr(GBytes) bytes = wire_pack_refusal(error);
	connection->set->refusals++;
	connection_send(connection, bytes);
	connection_finish(connection);
}

static void hand_on_request(struct connection *connection)
{
	g_autoptr(GByteArray) bytes = g_steal_pointer(&connection->received);
	g_autoptr(GError) error = NULL;
	g_autoptr(Profd__V1__Request) request = request_parse(bytes->data, bytes->len, &error);
	connection->deadline = UINT64_MAX;
	watch(connection);
	if (request)
		connection->set->handler(connection->set->data, connection, request);
	else
		connection_refuse(connection, error);
}

/* False where the client has gone. */
static bool receive(struct connection *connection)
{
	GByteArray *bytes = connection->received;
	g_autoptr(GError) error = NULL;
	ssize_t missing;
	while ((missing = request_missing(bytes->data, bytes->len, &error)) > 0) {
		uint8_t block[4096];
		int descriptor;
		ssize_t got = receive_with_descriptor(connection->socket, block,
						      MIN((size_t)missing, sizeof(block)), 0,
						      &descriptor);
		if (connection->descriptor >= 0)
			descriptor_close(&descriptor);
		else
			connection->descriptor = descriptor;
		if (got <= 0)
			return got < 0 && errno == EAGAIN;
		g_byte_array_append(bytes, block, got);
	}
	if (missing < 0)
		connection_refuse(connection, error);
	else
		hand_on_request(connection);
	return true;
}

/* False where the connection is done with. */
static bool send_queued(struct connection *connection)
{
	for (GBytes *first; (first = g_queue_peek_head(&connection->queue));) {
		size_t size;
		const char *data = g_bytes_get_data(first, &size);
		ssize_t sent = send(connection->socket, data + connection->sent_of_first,
				    size - connection->sent_of_first, MSG_NOSIGNAL);
		if (sent < 0)
			return errno == EAGAIN;
		if (connection->is_finishing)
			connection->deadline = clock_now() + TIME_TO_TAKE;
		connection->backlog -= sent;
		connection->sent_of_first += sent;
		if (connection->sent_of_first == size) {
			g_bytes_unref(g_queue_pop_head(&connection->queue));
			connection->sent_of_first = 0;
		}
	}
	watch(connection);
	if (connection->watcher.drained)
		connection->watcher.drained(connection->watcher.data);
	return !connection->is_finishing;
}

static gboolean on_ready(int socket, GIOCondition condition, void *data)
{
	struct connection *connection = data;
	/* A client may send a Stop and leave without the reply. */
	bool is_alive = connection->received
				? receive(connection)
				: !(condition & (G_IO_HUP | G_IO_ERR)) && send_queued(connection);
	if (!is_alive)
		connection_free(connection);
	return G_SOURCE_CONTINUE;
}

void connections_expire(struct connections *set)
{
	uint64_t now = clock_now();
	for (GList *link = set->all.head, *next; link; link = next) {
		next = link->next;
		if (((struct connection *)link->data)->deadline < now)
			connection_free(link->data);
	}
}

unsigned connections_count_busy(const struct connections *set, uid_t uid)
{
	unsigned count = 0;
	for (const GList *link = set->all.head; link; link = link->next) {
		const struct connection *connection = link->data;
		count += !connection->received && connection->peer->credentials.uid == uid;
	}
	return count;
}
