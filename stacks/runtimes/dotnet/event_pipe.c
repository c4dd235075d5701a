/* profd holds one end of a lifeline and the relay the other. Each ends by closing its own. */
#include "stacks/runtimes/dotnet/event_pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/detached_process.h"
#include "base/failure.h"
#include "stacks/runtimes/dotnet/socket.h"

#define MOST_UNREAD_BYTES (512 << 20)
/* A process that is silent for so long after the request to end is stopped. */
#define ENDING_PATIENCE_MS 60000

/* As the relay has them. */
enum { RUNTIME, SOCKET_FILE, TRACE, LIFELINE, DESCRIPTOR_COUNT };

static bool keep(const void *bytes, ssize_t size)
{
	struct stat status;
	return fstat(TRACE, &status) == 0 && status.st_blocks * 512 < MOST_UNREAD_BYTES &&
	       write(TRACE, bytes, size) == size;
}

/* The relay asks for the session itself, so that there never is one without a reader. */
static void relay(void *data)
{
	const GByteArray *request = data;
	struct event_pipe_answer answer;
	if (send(RUNTIME, request->data, request->len, MSG_NOSIGNAL) != request->len)
		return;
	ssize_t size = recv(RUNTIME, &answer, sizeof(answer), MSG_WAITALL);
	send(LIFELINE, &answer, MAX(size, 0), MSG_NOSIGNAL);
	if (size != sizeof(answer))
		return;

	struct pollfd ends[] = { { RUNTIME, POLLIN, 0 }, { LIFELINE, POLLIN, 0 } };
	bool is_ending = false, is_cut = false;
	int stopper = -1;
	while (poll(ends, is_ending ? 1 : 2, is_ending ? ENDING_PATIENCE_MS : -1) > 0) {
		char bytes[1 << 16];
		if (ends[0].revents && (size = read(RUNTIME, bytes, sizeof(bytes))) <= 0)
			break;
		is_cut = is_cut || (ends[0].revents && !keep(bytes, size));
		if (!is_ending && (is_cut || ends[1].revents)) {
			is_ending = true;
			stopper = dotnet_send_stop(SOCKET_FILE, answer.session);
		}
	}
	/* An answer that nobody takes would raise SIGPIPE in the process. */
	recv(stopper, &answer, sizeof(answer), MSG_WAITALL);
	send(LIFELINE, "!", is_cut, MSG_NOSIGNAL);
}

struct event_pipe *event_pipe_open(const struct dotnet_process *process, bool is_rundown,
				   GError **error)
{
	int socket_file, runtime = dotnet_connect(process, &socket_file, error);
	if (runtime < 0)
		return NULL;
	g_autoptr(GByteArray) request = event_pipe_request(is_rundown);
	int ends[2] = { -1, -1 }, trace = memfd_create("profd-dotnet", MFD_CLOEXEC);
	bool has_relay =
		trace >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
		detached_start("profd-relay", (int[]){ runtime, socket_file, trace, ends[1] },
			       DESCRIPTOR_COUNT, relay, request);
	int cause = errno;
	close(runtime);
	close(socket_file);
	close(ends[1]);
	g_autoptr(event_pipe) session = g_new(struct event_pipe, 1);
	*session = (struct event_pipe){ .trace = trace, .lifeline = ends[0] };
	if (!has_relay) {
		collector_set_error(error,
				    "profd cannot start a process to read them: %s.\n"
				    "Raise the limits on processes and open files.",
				    g_strerror(cause));
		return NULL;
	}
	return dotnet_receive_session(session->lifeline, error) ? g_steal_pointer(&session) : NULL;
}

void event_pipe_free(struct event_pipe *session)
{
	/* A fork of profd may hold a copy of the descriptor. */
	event_pipe_end(session);
	close(session->lifeline);
	close(session->trace);
	g_free(session);
}

int event_pipe_trace(const struct event_pipe *session)
{
	return fcntl(session->trace, F_DUPFD_CLOEXEC, 0);
}

void event_pipe_end(struct event_pipe *session)
{
	shutdown(session->lifeline, SHUT_WR);
}

bool event_pipe_wait(struct event_pipe *session, uint64_t deadline)
{
	struct pollfd lifeline = { session->lifeline, POLLIN, 0 };
	int count;
	do {
		uint64_t now = clock_now();
		count = poll(&lifeline, 1,
			     now < deadline ? (int)((deadline - now) / MILLISECOND) : 0);
	} while (count < 0 && errno == EINTR);
	session->was_cut |= count > 0 && recv(session->lifeline, &(char){ 0 }, 1, MSG_DONTWAIT) > 0;
	return count > 0;
}
