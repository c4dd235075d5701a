/* The client of the diagnostics socket, against a runtime that this process plays. */
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "stacks/runtimes/dotnet/socket.h"
#include "tests/unit/suite.h"

#define HEADER(kind) "DOTNET_IPC_V1\0\x18\0\xff" kind "\0\0"
#define ANSWER(text) text, sizeof(text) - 1

struct runtime {
	int socket;
	const char *answer;
	size_t answer_size;
	char request[256];
	ssize_t request_size;
};

static void *answer_once(void *data)
{
	struct runtime *runtime = data;
	int client = accept(runtime->socket, NULL, NULL);
	runtime->request_size = read(client, runtime->request, sizeof(runtime->request));
	send(client, runtime->answer, runtime->answer_size, MSG_NOSIGNAL);
	close(client);
	return NULL;
}

static struct dotnet_process *open_self(void)
{
	struct dotnet_process *self = dotnet_process_open(getpid(), NULL);
	self->environment = g_environ_setenv(self->environment, "TMPDIR", g_get_tmp_dir(), TRUE);
	return self;
}

static int listen_as(const struct dotnet_process *process)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	g_snprintf(address.sun_path, sizeof(address.sun_path),
		   "%s/dotnet-diagnostic-%d-%" PRIu64 "-socket", g_get_tmp_dir(), process->own_pid,
		   process->start_ticks);
	unlink(address.sun_path);
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	ck_assert(bind(fd, &address, sizeof(address)) == 0 && listen(fd, 1) == 0);
	return fd;
}

static const struct {
	const char *answer;
	size_t size;
	/* NULL for a success. */
	const char *message;
} cases[] = {
	{ ANSWER(HEADER("\0") "\0\0\0\0"), NULL },
	{ ANSWER(HEADER("\0") "\0\0\0\0 and more"), NULL },
	{ ANSWER(HEADER("\0") "\x05\x40\0\x80"), "0x80004005" },
	{ ANSWER(HEADER("\xff") "\0\0\0\0"), "refused" },
	{ ANSWER(HEADER("\xff") "\x85\x13\x13\x80"), "too old" },
	{ ANSWER(HEADER("\x07") "\0\0\0\0"), "not .NET's" },
	{ ANSWER("HTTP/1.1 400 Bad Request\r\n\r\n"), "not .NET's" },
	{ ANSWER(HEADER("\0")), "no answer" },
	{ ANSWER(""), "no answer" },
};

START_TEST(an_answer_is_checked)
{
	g_autoptr(dotnet_process) self = open_self();
	struct runtime runtime = { .socket = listen_as(self),
				   .answer = cases[_i].answer,
				   .answer_size = cases[_i].size };
	GThread *thread = g_thread_new(NULL, answer_once, &runtime);
	g_autoptr(GError) error = NULL;
	ck_assert_int_eq(dotnet_attach_profiler(self, "/a", &error), !cases[_i].message);
	g_thread_join(thread);
	close(runtime.socket);
	ck_assert(!error || strstr(error->message, cases[_i].message));

	static const char request[] = "DOTNET_IPC_V1\0\x36\0\x03\x01\0\0\x20\x4e\0\0"
				      "profd\0\0\0\0\0\0\0\0\0\0\0\3\0\0\0/\0a\0\0\0\0\0\0\0";
	ck_assert_int_eq(runtime.request_size, sizeof(request) - 1);
	ck_assert_mem_eq(runtime.request, request, sizeof(request) - 1);
}
END_TEST

START_TEST(nothing_is_sent_to_a_socket_that_another_process_serves)
{
	g_autoptr(dotnet_process) other = open_self();
	other->pid = getppid();
	struct runtime runtime = { .socket = listen_as(other), .answer = "" };
	GThread *thread = g_thread_new(NULL, answer_once, &runtime);
	g_autoptr(GError) error = NULL;
	ck_assert(!dotnet_ping(other, &error));
	/* Ends the wait of a server that was not even connected to. */
	shutdown(runtime.socket, SHUT_RDWR);
	g_thread_join(thread);
	close(runtime.socket);
	ck_assert_ptr_nonnull(strstr(error->message, "is not its own socket"));
	ck_assert_int_le(runtime.request_size, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, an_answer_is_checked, 0, G_N_ELEMENTS(cases));
	tcase_add_test(tests, nothing_is_sent_to_a_socket_that_another_process_serves);
}
