/* Every offset is taken to be wrong. Of a file's structure, only its segments are read. */
#include "daemon/service/worker/probe_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/descriptor.h"
#include "stacks/target/procfs.h"

#define MOST_SEGMENTS 64
#define MOST_DYNAMIC_ENTRIES 256
/* Of a device's number, as the kernel has it inside. */
#define MINOR_BITS 20

struct probe_site *probe_site_by_number(const struct kernel_events *events, int number)
{
	for (unsigned i = 0; events && number >= 0 && i < events->count; i++) {
		GArray *sites = events->each[i].sites;
		if ((guint)number < sites->len)
			return &g_array_index(sites, struct probe_site, number);
		number -= (int)sites->len;
	}
	return NULL;
}

/* stat() gives a file in an overlay the device of its layer, and a watch that of the mount. */
static bool is_mounted_here(int file)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	auto_close int watch = inotify_init1(IN_CLOEXEC);
	inotify_add_watch(watch, path, IN_DELETE_SELF);
	g_autofree char *about = procfs_read(NULL, "self/fdinfo/%d", watch);
	g_autofree char *mounts = procfs_read(NULL, "self/mountinfo");
	const char *field = about ? strstr(about, " sdev:") : NULL;
	if (!field || !mounts)
		return false;
	unsigned long device = strtoul(field + strlen(" sdev:"), NULL, 16);
	g_autofree char *line = g_strdup_printf("^\\d+ \\d+ %lu:%lu ", device >> MINOR_BITS,
						device % (1ul << MINOR_BITS));
	return g_regex_match_simple(line, mounts, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* While the kernel waits for a probed file's page, no process on the host can fork. Any user can
 * lay an overlay over FUSE, but only in a mount namespace of their own. */
static bool may_be_served_by_user(int file)
{
	struct statfs system;
	return fstatfs(file, &system) != 0 || system.f_type == FUSE_SUPER_MAGIC ||
	       (system.f_type == OVERLAYFS_SUPER_MAGIC && !is_mounted_here(file));
}

/* The kernel takes back what it has added to a semaphore only if that leaves it at 0 or above. */
static bool is_semaphore(int file, uint64_t offset)
{
	uint16_t count = 1;
	return offset <= UINT32_MAX && offset % sizeof(count) == 0 &&
	       pread(file, &count, sizeof(count), (off_t)offset) == sizeof(count) && !count;
}

static bool is_program_or_needs_library(int file, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES] = { 0 };
	if (pread(file, entries, sizeof(entries), (off_t)dynamic->p_offset) < 0)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(entries) && entries[i].d_tag != DT_NULL; i++)
		if (entries[i].d_tag == DT_NEEDED ||
		    (entries[i].d_tag == DT_FLAGS_1 && entries[i].d_un.d_val & DF_1_PIE))
			return true;
	return false;
}

/* A setuid program's loader has the probe until the holder has seen the exec. If that exec clears
 * the semaphore, as it does the start of the bss, the kernel then fails to remove the probe. */
static bool may_be_loader(int file)
{
	Elf64_Ehdr header;
	if (pread(file, &header, sizeof(header), 0) != sizeof(header) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64)
		return true;
	if (header.e_type == ET_EXEC)
		return false;
	Elf64_Phdr segments[MOST_SEGMENTS] = { 0 };
	if (pread(file, segments, sizeof(segments), (off_t)header.e_phoff) < 0)
		return true;
	for (size_t i = 0; i < MIN(header.e_phnum, G_N_ELEMENTS(segments)); i++)
		if (segments[i].p_type == PT_DYNAMIC)
			return !is_program_or_needs_library(file, &segments[i]);
	return true;
}

int probe_site_take_file(struct probe_site *site, int file)
{
	int flags = fcntl(file, F_GETFL);
	if (!site || site->file >= 0 || flags < 0 || flags & O_PATH ||
	    (flags & O_ACCMODE) != O_RDONLY)
		return EBADF;
	if (may_be_served_by_user(file))
		return EREMOTE;
	struct stat status;
	if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
	    site->offset >= (uint64_t)status.st_size ||
	    (site->semaphore_offset && !is_semaphore(file, site->semaphore_offset)))
		return EINVAL;
	if (status.st_mode & (S_ISUID | S_ISGID) ||
	    fgetxattr(file, "security.capability", NULL, 0) >= 0)
		return EPERM;
	if (site->semaphore_offset && may_be_loader(file))
		return ELIBEXEC;
	site->file = dup(file);
	return site->file < 0 ? errno : 0;
}
