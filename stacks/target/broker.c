/* The asking side of the keeper's socket. */
#include "stacks/target/broker.h"

#include <errno.h>
#include <glib.h>

#include "base/descriptor_passing.h"
#include "stacks/target/image/safe_open.h"

/* Like the rights that it stands in for, it belongs to the whole process. */
static int keeper_socket = -1;
static bool keeper_opens_files;
static GMutex keeper_lock;

void keeper_connect(int socket)
{
	keeper_socket = socket;
	keeper_opens_files = true;
}

bool keeper_is_connected(void)
{
	return keeper_opens_files;
}

void keeper_connect_for_cpus(int socket)
{
	keeper_socket = socket;
}

bool keeper_opens_cpus(void)
{
	return keeper_socket >= 0;
}

static int ask(enum keeper_errand errand, int id, int root, const char *path)
{
	struct keeper_request request = { .errand = errand, .id = id };
	g_strlcpy(request.path, path, sizeof(request.path));
	size_t size = offsetof(struct keeper_request, path) + strlen(request.path);
	int failure = EPIPE, fd = -1;
	g_mutex_lock(&keeper_lock);
	if (send_with_descriptor(keeper_socket, &request, size, root) > 0)
		receive_with_descriptor(keeper_socket, &failure, sizeof(failure), 0, &fd);
	g_mutex_unlock(&keeper_lock);
	errno = failure;
	return fd;
}

int keeper_open_of_task(enum keeper_errand errand, int id)
{
	return ask(errand, id, OWN_ROOT, "");
}

int keeper_open_on_cpu(enum keeper_errand errand, int cpu)
{
	return ask(errand, cpu, OWN_ROOT, "");
}

int keeper_open_file(enum keeper_errand errand, int root, const char *path)
{
	return keeper_is_connected() ? ask(errand, 0, root, path) : open_regular_file(root, path);
}

bool keeper_report_crash(int pid, const char *stem, int socket)
{
	ask(KEEPER_CRASH_REPORTER, pid, socket, stem);
	return errno == 0;
}
