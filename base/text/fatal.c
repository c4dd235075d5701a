/* Handlers for each way in which a library gives up. */
#include "base/text/fatal.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text/messages.h"

/* More than the stack of a thread. */
#define LEAST_ROOM (16 << 20)
#define HANDLER_STACK_SIZE (64 << 10)

#define NO_MEMORY                              \
	"profd: there is not enough memory.\n" \
	"       Raise `ulimit -v` and `ulimit -d`.\n"
#define NO_THREAD                         \
	"profd: cannot start a thread.\n" \
	"       Raise `ulimit -u`, or the cgroup's limit on tasks.\n"
#define NO_DESCRIPTOR                       \
	"profd: too many files are open.\n" \
	"       Raise `ulimit -n`.\n"
#define OWN_FAULT                                                  \
	"profd: the recording has crashed; the command goes on.\n" \
	"       This is a bug in profd; please report it.\n"

/* Handlers get no argument to find these by. */
static const struct fatal_hooks *_Atomic present_hooks;
static _Atomic bool is_catching;
static _Atomic pid_t ending_thread;

void fatal_set_hooks(const struct fatal_hooks *hooks)
{
	present_hooks = hooks;
}

void fatal_exit(const char *message)
{
	pid_t first = 0;
	if (!atomic_compare_exchange_strong(&ending_thread, &first, gettid())) {
		while (first != gettid())
			pause();
		_exit(EXIT_FAILED);
	}
	const struct fatal_hooks *hooks = present_hooks;
	if (hooks && hooks->before_message)
		hooks->before_message(hooks->data);
	ssize_t ignored G_GNUC_UNUSED = write(STDERR_FILENO, message, strlen(message));
	if (hooks && hooks->after_message)
		hooks->after_message(hooks->data);
	_exit(EXIT_FAILED);
}

bool fatal_has_room(size_t size)
{
	void *trial = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return trial != MAP_FAILED && munmap(trial, size) == 0;
}

void fatal_exit_if_memory_is_short(void)
{
	if (errno == ENOMEM || !fatal_has_room(LEAST_ROOM))
		fatal_exit(NO_MEMORY);
}

static void on_glib_error(const char *domain, GLogLevelFlags level, const char *text, void *unused)
{
	if (strstr(text, "failed to allocate"))
		fatal_exit(NO_MEMORY);
	fatal_exit_if_memory_is_short();
	if (strstr(text, strerror(EMFILE)) || strstr(text, strerror(ENFILE)))
		fatal_exit(NO_DESCRIPTOR);
	if (strstr(text, strerror(EAGAIN)))
		fatal_exit(NO_THREAD);
	g_log_default_handler(domain, level, text, NULL);
	abort();
}

bool fatal_pass_signal_on(const siginfo_t *info)
{
	const struct fatal_hooks *hooks = present_hooks;
	if (!hooks || !hooks->take_signal)
		return false;
	int saved_errno = errno;
	hooks->take_signal(hooks->data, info);
	errno = saved_errno;
	return true;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	const struct fatal_hooks *hooks = present_hooks;
	bool was_sent = info->si_code <= 0 && info->si_pid != getpid();
	if (was_sent && fatal_pass_signal_on(info))
		return;
	if (!was_sent)
		fatal_exit_if_memory_is_short();
	if (!was_sent && hooks && hooks->after_message)
		fatal_exit(OWN_FAULT);
	signal(number, SIG_DFL);
	raise(number);
}

static void on_library_exit(int status, void *unused)
{
	if (status && is_catching)
		fatal_exit_if_memory_is_short();
}

void fatal_catch(void)
{
	const GLogLevelFlags level = G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL;
	g_log_set_handler("GLib", level, on_glib_error, NULL);
	g_log_set_handler(NULL, level, on_glib_error, NULL);
	is_catching = true;
	on_exit(on_library_exit, NULL);

	/* The main thread's stack grows, and can be denied that. */
	static char handler_stack[HANDLER_STACK_SIZE];
	sigaltstack(&(stack_t){ .ss_sp = handler_stack, .ss_size = sizeof(handler_stack) }, NULL);
	struct sigaction action = { .sa_sigaction = on_fault,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART };
	sigaction(SIGABRT, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
}

void fatal_stop_catching(void)
{
	is_catching = false;
}
