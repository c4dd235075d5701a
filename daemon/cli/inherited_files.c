/* profd opens all its own files with O_CLOEXEC, which none that it inherited can have. */
#include "daemon/cli/inherited_files.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/output/destination.h"

/* As in /dev/fd/3, which is opened again for each save. */
static bool is_output(int fd, const char *output)
{
	struct stat opened, named;
	return (fd == STDOUT_FILENO && path_names_standard_output(output)) ||
	       (fstat(fd, &opened) == 0 && stat(output, &named) == 0 &&
		opened.st_dev == named.st_dev && opened.st_ino == named.st_ino);
}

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
