/* The asking side of the broker's socket. */
#include "stacks/target/broker.h"

#include <errno.h>
#include <glib.h>

#include "base/descriptor_passing.h"
#include "stacks/target/image/safe_open.h"

/* Like the rights that it stands in for, it belongs to the whole process. */
static int broker_socket = -1;
static bool broker_opens_files;
static GMutex broker_lock;

void broker_connect(int socket, bool opens_files)
{
	broker_socket = socket;
	broker_opens_files = opens_files;
}

bool broker_is_connected(void)
{
	return broker_opens_files;
}

bool broker_exists(void)
{
	return broker_socket >= 0;
}

static int ask(enum broker_request_kind kind, int id, int root, const char *path)
{
	struct broker_request request = { .kind = kind, .id = id };
	g_strlcpy(request.path, path, sizeof(request.path));
	size_t size = offsetof(struct broker_request, path) + strlen(request.path);
	int failure = EPIPE, fd = -1;
	g_mutex_lock(&broker_lock);
	if (send_with_descriptor(broker_socket, &request, size, root) > 0)
		receive_with_descriptor(broker_socket, &failure, sizeof(failure), 0, &fd);
	g_mutex_unlock(&broker_lock);
	errno = failure;
	return fd;
}

int broker_open_by_id(enum broker_request_kind kind, int id)
{
	return ask(kind, id, OWN_ROOT, "");
}

int broker_start_reader(int pid, uint64_t engine_address)
{
	g_autofree char *path = g_strdup_printf("%" G_GUINT64_FORMAT, engine_address);
	return ask(BROKER_READER, pid, OWN_ROOT, path);
}

uint32_t broker_find_account(int pid)
{
	ask(BROKER_ACCOUNT, pid, OWN_ROOT, "");
	return (uint32_t)errno;
}

int broker_open_file(enum broker_request_kind kind, int root, const char *path)
{
	return broker_is_connected() ? ask(kind, 0, root, path) : open_regular_file(root, path);
}

bool broker_report_crash(int pid, const char *stem, int socket)
{
	ask(BROKER_CRASH_REPORTER, pid, socket, stem);
	return errno == 0;
}

bool broker_give_probe_file(int site, int file)
{
	ask(BROKER_PROBE_FILE, site, file, "");
	return errno == 0;
}
