/* The ways to a mapped file, and the proofs that what lies at the end of one is that file. */
#include "stacks/target/image/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "arch/machine.h"
#include "base/descriptor.h"
#include "stacks/target/broker.h"
#include "stacks/target/image/archive.h"
#include "stacks/target/image/file_contents.h"
#include "stacks/target/image/safe_open.h"

struct hunt {
	const struct mapped_file *mapped;
	const struct file_holder *holder;
	struct elf_file *found;
	const char *problem;
	/* The file was proved, but is of no use. */
	bool is_hopeless;
	int *archive;
};

const char *problem_of_opening(int error_number)
{
	if (error_number == EACCES || error_number == EPERM)
		return "this user may not read it.\n"
		       "Run with sudo, or as a user who may.";
	if (error_number == EMFILE || error_number == ENFILE)
		return "profd has too many files open.\n"
		       "Raise the limit with `ulimit -n`.";
	return "it was deleted or replaced, or lies in a container that profd cannot enter.\n"
	       "Run with sudo while the process lives, or restart it from the file now on disk.";
}

/* On overlayfs and btrfs, stat() and procfs disagree. So map the file, and ask procfs. */
static bool is_described_alike(int fd, const struct mapped_file *mapped)
{
	g_auto(file_view) view = { 0 };
	g_autofree char *maps = NULL;
	if (!file_view_map(&view, fd, 0, 1) ||
	    !g_file_get_contents("/proc/thread-self/maps", &maps, NULL, NULL))
		return false;
	g_autofree char *start = g_strdup_printf("\n%08" PRIxPTR "-", (uintptr_t)view.bytes);
	g_autofree char *identity =
		g_strdup_printf(" %02x:%02x %" PRIu64 " ", major(mapped->device),
				minor(mapped->device), mapped->inode);
	const char *line = strstr(maps, start);
	return line && g_strstr_len(line, strchrnul(line + 1, '\n') - line, identity);
}

static bool is_on_overlay(int fd)
{
	struct statfs system;
	return fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

static bool is_same_inode(int fd, const struct mapped_file *mapped, bool is_from_holder)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return false;
	if (status.st_dev == mapped->device && status.st_ino == mapped->inode)
		return true;

	/* The proofs below cannot tell snapshots or layers apart, so the holder must lead there. */
	if (!is_from_holder)
		return false;
	/* Perf's records name the layer's device, which nothing else shows since Linux 6.8. */
	if (is_on_overlay(fd) && status.st_ino == mapped->inode)
		return true;
	return (is_on_overlay(fd) || status.st_ino == mapped->inode) &&
	       is_described_alike(fd, mapped);
}

static bool is_as_mapped(struct hunt *hunt, const struct elf_file *file)
{
	enum file_contents contents = file_contents_check(file, hunt->mapped, hunt->holder);
	if (contents == CONTENTS_CHANGED_LATER)
		hunt->problem = PROBLEM_OF_LATER_CHANGE;
	else if (contents == CONTENTS_REPLACED)
		hunt->problem = "it was overwritten or replaced after the process had mapped it.\n"
				"Restart the process from the file now on disk.";
	return contents == CONTENTS_AS_MAPPED;
}

/* Takes @fd, which has the mapping's inode. */
static void try_inode(struct hunt *hunt, int fd)
{
	const struct mapped_file *mapped = hunt->mapped;
	uint64_t offset = hunt->holder->file_offset;
	struct elf_file outer = { .fd = offset ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1 };
	g_autoptr(elf_file) file = elf_file_new(fd, &hunt->problem);
	if (!(file && elf_file_is_mapped(file, offset, mapped_file_size(mapped))) &&
	    outer.fd >= 0 && fstat(outer.fd, &outer.status) == 0 &&
	    archive_may_hold_code(outer.fd, mapped->path)) {
		hunt->is_hopeless = true;
		if (is_as_mapped(hunt, &outer)) {
			*hunt->archive = outer.fd;
			hunt->found = g_steal_pointer(&file);
			return;
		}
	}
	descriptor_close(&outer.fd);
	hunt->is_hopeless |= !file;
	if (!hunt->is_hopeless && is_as_mapped(hunt, file))
		hunt->found = g_steal_pointer(&file);
}

/* Takes @fd. Perf's records may give a layer's inode number, which overlayfs does not show. */
static void try_memory(struct hunt *hunt, int fd)
{
	g_autoptr(elf_file) file = elf_file_new(fd, NULL);
	if (file && file_contents_are_in_memory(file, hunt->mapped, hunt->holder))
		hunt->found = g_steal_pointer(&file);
}

/* Returns the error number where @path cannot be opened. */
static int try_path(struct hunt *hunt, int root, const char *path, bool is_from_holder)
{
	if (hunt->found || hunt->is_hopeless)
		return 0;
	int fd = broker_open_file(BROKER_MAPPED_FILE, root, path);
	if (fd < 0)
		return errno;

	if (is_same_inode(fd, hunt->mapped, is_from_holder))
		try_inode(hunt, fd);
	else if (path == hunt->mapped->path && is_on_overlay(fd))
		try_memory(hunt, fd);
	else
		close(fd);
	return 0;
}

/* Every 64-bit process has the same vdso. A copy makes it a file like the others. */
static struct elf_file *open_vdso(const struct mapped_file *mapped, const char **problem)
{
	if (mapped->start.value && mapped->start.value <= UINT32_MAX) {
		*problem = "it belongs to a 32-bit process.\n"
			   "Profile an " MACHINE_NAME " build of the program.";
		return NULL;
	}
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands it over as a number. */
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	*problem = "profd has no vdso of its own to read.\n"
		   "Run profd outside valgrind and emulators.";
	if (!header)
		return NULL;
	int fd = memfd_create("vdso", MFD_CLOEXEC);
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	if (fd >= 0 && write(fd, header, size) == (ssize_t)size)
		return elf_file_new(fd, problem);
	*problem = problem_of_opening(EMFILE);
	descriptor_close(&fd);
	return NULL;
}

struct elf_file *mapped_file_open(const struct mapped_file *mapped,
				  const struct file_holder *holder, const char **problem,
				  int *archive)
{
	*archive = -1;
	if (strcmp(mapped->path, "[vdso]") == 0)
		return open_vdso(mapped, problem);

	struct hunt hunt = { .mapped = mapped, .holder = holder, .archive = archive };
	char path[96];
	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, holder->tid,
		 mapped->start.value, mapped->end.value);
	try_path(&hunt, OWN_ROOT, path, true);
	snprintf(path, sizeof(path), "/proc/%d/exe", holder->tid);
	try_path(&hunt, OWN_ROOT, path, true);

	int error_number =
		holder->root >= 0 ? try_path(&hunt, holder->root, mapped->path, true) : 0;
	int own_error_number = try_path(&hunt, OWN_ROOT, mapped->path, false);
	*problem = hunt.problem ?: problem_of_opening(error_number ?: own_error_number);
	return hunt.found;
}
