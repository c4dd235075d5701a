/* Tries what the limits allow, so that a lack shows before a command starts. */
#include "daemon/cli/own_process.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <unistd.h>

#include "base/text/fatal.h"
#include "stacks/target/image/safe_open.h"

#define DESCRIPTORS_TO_BEGIN 32
#define DESCRIPTORS_TO_GO_ON 24
#define MEMORY_TO_BEGIN (48 << 20)
#define MEMORY_TO_GO_ON (24 << 20)

/* Or profd's next file would take that number, and its messages. Reading and writing still fail,
 * and a command finds them closed. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

static int count_free_descriptors(int wanted, rlim_t limit)
{
	int count = 0;
	for (int fd = 0; count < wanted && (rlim_t)fd < limit; fd++)
		count += fcntl(fd, F_GETFD) < 0;
	return count;
}

static gboolean check_room(int descriptors, size_t memory, GError **error)
{
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	if (count_free_descriptors(descriptors, files.rlim_cur) < descriptors) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_MFILE,
			    "a limit of %ju open files is too low for profd.\n"
			    "Raise it with `ulimit -n`, or lower only the soft one: `ulimit -Sn`.",
			    (uintmax_t)files.rlim_cur);
		return FALSE;
	}
	if (fatal_has_room(memory))
		return TRUE;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM,
		    "there is not enough memory.\nRaise `ulimit -v` and `ulimit -d`.");
	return FALSE;
}

gboolean own_process_prepare(struct inherited_state *inherited, GError **error)
{
	if (inherited)
		inherited_state_take(inherited);
	fill_standard_descriptors();
	fatal_catch();
	signal(SIGXFSZ, SIG_IGN);
	raise_descriptor_limit();
	/* Each further arena of malloc's would take 64 MiB of the address space. */
	struct rlimit addresses;
	if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY)
		mallopt(M_ARENA_MAX, 1);
	return check_room(DESCRIPTORS_TO_BEGIN, MEMORY_TO_BEGIN, error);
}

gboolean own_process_check_room(GError **error)
{
	return check_room(DESCRIPTORS_TO_GO_ON, MEMORY_TO_GO_ON, error);
}
