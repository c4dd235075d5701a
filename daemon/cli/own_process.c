/* Tidies the inherited descriptors, and tries the limits so that a lack shows early. */
#include "daemon/cli/own_process.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/output/destination.h"
#include "base/text/fatal.h"
#include "base/text/values.h"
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
	if (count_free_descriptors(descriptors, files.rlim_cur) < descriptors)
		return file_fail(
			G_FILE_ERROR_MFILE, error,
			"a limit of %ju open files is too low for profd.\n"
			"Raise it with `ulimit -n`, or lower only the soft one: `ulimit -Sn`.",
			(uintmax_t)files.rlim_cur);
	if (fatal_has_room(memory))
		return TRUE;
	return file_fail(G_FILE_ERROR_NOMEM, error,
			 "there is not enough memory.\nRaise `ulimit -v` and `ulimit -d`.");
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

/* As in /dev/fd/3, which is opened again for each save. */
static bool is_output(int fd, const char *output)
{
	struct stat opened, named;
	return (fd == STDOUT_FILENO && path_names_standard_output(output)) ||
	       (fstat(fd, &opened) == 0 && stat(output, &named) == 0 &&
		opened.st_dev == named.st_dev && opened.st_ino == named.st_ino);
}

/* profd opens all its own files with O_CLOEXEC, which none that it inherited can have. */
void inherited_files_close(const char *output)
{
	g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		int fd = (int)strtol(name, NULL, 10);
		if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && !is_output(fd, output))
			close(fd);
	}
}

void inherited_files_close_standard(const char *output)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null < 0)
		return;
	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
		if (!is_output(fd, output))
			dup2(null, fd);
	close(null);
}
