/* The diagnostics protocol: a connection for each command. Of an answer only its start is read. */
#include "stacks/runtimes/dotnet/socket.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/descriptor.h"
#include "base/failure.h"
#include "stacks/runtimes/dotnet/nettrace.h"
#include "stacks/target/image/safe_open.h"

#define MAGIC "DOTNET_IPC_V1"
#define PING_SECONDS 2
#define COMMAND_SECONDS 20
#define NETTRACE_FORMAT 1
#define VERBOSE_LEVEL 5
/* The runtime takes this memory only as events come, and drops those that do not fit. */
#define SESSION_BUFFER_MIB 256
#define JIT_KEYWORD 0x10
#define ENTRY_POINT_KEYWORD 0x2000000000
#define UNKNOWN_COMMAND 0x80131385

/* A command's set, and above it its id. */
enum command {
	ATTACH_PROFILER = 0x0103,
	PROCESS_INFO = 0x0004,
	STOP_TRACING = 0x0102,
	COLLECT_TRACING_2 = 0x0302,
	ANSWER_OK = 0x00ff,
	ANSWER_ERROR = 0xffff,
};

/* All numbers are little-endian. */
struct header {
	char magic[sizeof(MAGIC)];
	uint16_t size, command, reserved;
};

struct answer {
	struct header header;
	uint32_t result;
};

_Static_assert(sizeof(struct answer) == 24, "the protocol has no padding");

static int connect_to_file(int socket_file, unsigned seconds)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d",
		 socket_file);
	struct timeval patience = { .tv_sec = seconds };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (fd >= 0 && connect(fd, &address, sizeof(address)) != 0)
		descriptor_close(&fd);
	return fd;
}

/* The process could make the name a link to somebody else's socket, where even a connection may
 * have an effect. So the file must be its user's. */
static bool is_owned_by(int socket_file, pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d", pid);
	struct stat file, process;
	return fstat(socket_file, &file) == 0 && stat(path, &process) == 0 &&
	       file.st_uid == process.st_uid;
}

static bool is_served_by(int fd, pid_t pid)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid;
}

/* Unless it fails, @socket_file is left open. */
static int connect_to(const struct dotnet_process *process, unsigned seconds, int *socket_file,
		      GError **error)
{
	g_autofree char *path = g_strdup_printf("%s/dotnet-diagnostic-%d-%" PRIu64 "-socket",
						dotnet_process_temporary_folder(process),
						process->own_pid, process->own_start_ticks);
	*socket_file = open_path(process->root, path);
	if (*socket_file < 0) {
		collector_set_error(
			error,
			"its diagnostics socket %s is not there.\nStart it without "
			"DOTNET_EnableDiagnostics=0, and with a TMPDIR that it can write.",
			path);
		return -1;
	}
	bool is_its_own = is_owned_by(*socket_file, process->pid);
	int fd = is_its_own ? connect_to_file(*socket_file, seconds) : -1;
	int cause = errno;
	if (fd >= 0 && is_served_by(fd, process->pid))
		return fd;
	close(*socket_file);
	if (fd >= 0 || !is_its_own)
		collector_set_error(error, "%s is not its own socket.\nRestart it.", path);
	else
		collector_set_error(error,
				    "cannot connect to %s: %s.\nRun as root, or as its user.", path,
				    g_strerror(cause));
	descriptor_close(&fd);
	return -1;
}

static GByteArray *request_new(enum command command)
{
	struct header header = { MAGIC, 0, command, 0 };
	return g_byte_array_append(g_byte_array_new(), (const guint8 *)&header, sizeof(header));
}

static void add_number(GByteArray *request, uint32_t number)
{
	g_byte_array_append(request, (const guint8 *)&number, sizeof(number));
}

/* Its length in units, with the null; NULL is no units at all. */
static void add_text(GByteArray *request, const char *text)
{
	glong length = 0;
	g_autofree gunichar2 *units = g_utf8_to_utf16(text, -1, NULL, &length, NULL);
	add_number(request, units ? length + 1 : 0);
	if (units)
		g_byte_array_append(request, (const guint8 *)units, (length + 1) * sizeof(*units));
}

static gboolean receive_answer(int fd, unsigned seconds, bool has_result, GError **error)
{
	struct answer answer;
	if (recv(fd, &answer, sizeof(answer), MSG_WAITALL) != sizeof(answer))
		return collector_fail(error,
				      "its diagnostics socket gave no answer within %u seconds.\n"
				      "If it is stopped, let it go on, and attach again.",
				      seconds);
	const struct header *header = &answer.header;
	if (memcmp(header->magic, MAGIC, sizeof(MAGIC)) != 0 ||
	    (header->command != ANSWER_OK && header->command != ANSWER_ERROR))
		return collector_fail(error, "its diagnostics socket gave an answer that is not "
					     ".NET's.\nUse .NET 8 or later.");
	if (header->command == ANSWER_OK && !(has_result && answer.result))
		return TRUE;
	if (answer.result == UNKNOWN_COMMAND)
		return collector_fail(error, "its runtime is too old.\nUse .NET 8 or later.");
	g_set_error(error, DOTNET_REFUSAL, (int)answer.result,
		    "its runtime refused, with the code 0x%08x.\nEnd other tools that trace it.",
		    answer.result);
	return FALSE;
}

static struct header *request_finish(GByteArray *request)
{
	struct header *header = (struct header *)request->data;
	header->size = MIN(request->len, UINT16_MAX);
	return header;
}

/* Takes @request over. */
static gboolean converse(const struct dotnet_process *process, GByteArray *request, GError **error)
{
	g_autoptr(GByteArray) owned = request;
	const struct header *header = request_finish(owned);
	bool is_ping = header->command == PROCESS_INFO;
	unsigned seconds = is_ping ? PING_SECONDS : COMMAND_SECONDS;
	int socket_file;
	auto_close int fd = connect_to(process, seconds, &socket_file, error);
	if (fd < 0)
		return FALSE;
	close(socket_file);
	send(fd, header, header->size, MSG_NOSIGNAL);
	return receive_answer(fd, seconds, !is_ping, error);
}

gboolean dotnet_ping(const struct dotnet_process *process, GError **error)
{
	return converse(process, request_new(PROCESS_INFO), error);
}

int dotnet_connect(const struct dotnet_process *process, int *socket_file, GError **error)
{
	return connect_to(process, COMMAND_SECONDS, socket_file, error);
}

/* A session must name a provider. The rundown's own raises nothing before the end. */
GByteArray *event_pipe_request(bool is_rundown)
{
	GByteArray *request = request_new(COLLECT_TRACING_2);
	add_number(request, SESSION_BUFFER_MIB);
	add_number(request, NETTRACE_FORMAT);
	g_byte_array_append(request, &(guint8){ is_rundown }, 1);
	/* The number of providers. */
	add_number(request, 1);
	uint64_t keywords = JIT_KEYWORD | ENTRY_POINT_KEYWORD;
	g_byte_array_append(request, (const guint8 *)&keywords, sizeof(keywords));
	add_number(request, VERBOSE_LEVEL);
	add_text(request, is_rundown ? DOTNET_RUNDOWN_PROVIDER : DOTNET_PROVIDER);
	/* The length of the provider's arguments. */
	add_number(request, 0);
	request_finish(request);
	return request;
}

gboolean dotnet_receive_session(int fd, GError **error)
{
	return receive_answer(fd, COMMAND_SECONDS, false, error);
}

int dotnet_send_stop(int socket_file, uint64_t session)
{
	struct {
		struct header header;
		uint64_t session;
	} __attribute__((packed))
	request = { { MAGIC, sizeof(request), STOP_TRACING, 0 }, session };
	int fd = connect_to_file(socket_file, COMMAND_SECONDS);
	send(fd, &request, sizeof(request), MSG_NOSIGNAL);
	return fd;
}

gboolean dotnet_attach_profiler(const struct dotnet_process *process, const char *path,
				GError **error)
{
	static const guint8 any_class[16] = "profd";
	GByteArray *request = request_new(ATTACH_PROFILER);
	add_number(request, COMMAND_SECONDS * 1000);
	g_byte_array_append(request, any_class, sizeof(any_class));
	add_text(request, path);
	/* The size of the data for the library. */
	add_number(request, 0);
	return converse(process, request, error);
}
