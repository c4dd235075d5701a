/* Reads the core first, and goes on in the file that was mapped where the core has nothing. */
#include "stacks/target/core/file_pages.h"

#include <unistd.h>

#include "base/descriptor.h"
#include "stacks/target/core/loaded_file.h"
#include "stacks/target/image/image_source.h"
#include "stacks/target/image/safe_open.h"

/* A JVM has a static archive, and perhaps a dynamic one on top of it. */
#define MOST_ARCHIVES 2
#define STATIC_ARCHIVE_MAGIC 0xf00baba2
#define DYNAMIC_ARCHIVE_MAGIC 0xf00baba8

struct file_pages {
	/* First, so that it finds the rest. */
	struct target_memory memory;
	struct core_process *dead;
	/* A descriptor is -1 where the file cannot be used. */
	struct archive {
		const char *path;
		int fd;
	} archives[MOST_ARCHIVES];
};

/* A core may name any file, and nothing but its age ties an archive to one. */
static int open_archive(const struct core_process *dead, const struct core_mapping *mapping)
{
	auto_close int fd = mapping->was_deleted ? -1 : open_regular_file(OWN_ROOT, mapping->path);
	struct stat status;
	uint32_t magic;
	bool is_usable = fd >= 0 && fstat(fd, &status) == 0 && status.st_size &&
			 status.st_ctime <= dead->core->status.st_mtime &&
			 file_read_exactly(fd, &magic, sizeof(magic), 0) &&
			 (magic == STATIC_ARCHIVE_MAGIC || magic == DYNAMIC_ARCHIVE_MAGIC);
	if (dead->search.notes)
		notes_add(
			dead->search.notes,
			is_usable
				? "the names of the classes in %s are uncertain: the core lacks "
				  "them, "
				  "and nothing proves that this is the file that the JVM had.\n"
				  "Set bit 2 in /proc/PID/coredump_filter before a dump."
				: "the classes in %s have no names: the core lacks them, and that "
				  "file is missing or newer.\n"
				  "Set bit 2 in /proc/PID/coredump_filter before a dump.",
			mapping->path);
	return is_usable ? dup(fd) : -1;
}

static int archive_of(struct file_pages *pages, const struct core_mapping *mapping)
{
	for (struct archive *each = pages->archives; each < pages->archives + MOST_ARCHIVES;
	     each++) {
		if (!each->path)
			*each = (struct archive){ mapping->path,
						  open_archive(pages->dead, mapping) };
		if (g_str_equal(each->path, mapping->path))
			return each->fd;
	}
	return -1;
}

/* The loader writes to some of what it later protects, so a file's own rights count too. */
static int elf_file_of(struct core_process *dead, struct loaded_file *loaded, uint64_t offset)
{
	for (uint32_t i = 0; i < loaded->segment_count; i++) {
		const Elf64_Phdr *segment = &loaded->segments[i];
		if (segment->p_type != PT_LOAD || segment->p_flags & PF_W ||
		    offset - segment->p_offset >= segment->p_filesz)
			continue;
		const struct elf_file *file =
			image_file(loaded_file_image(loaded, dead->core, &dead->search));
		return file ? file->fd : -1;
	}
	return -1;
}

static size_t read_file(struct file_pages *pages, uint64_t address, void *to, size_t size)
{
	struct core_process *dead = pages->dead;
	const struct core_segment *segment = core_file_segment(dead->core, address);
	if (!dead->core->mappings->len || (segment && segment->flags & PF_W))
		return 0;
	guint index = core_file_find_mapping(dead->core, address);
	const struct core_mapping *mapping =
		&g_array_index(dead->core->mappings, struct core_mapping, index);
	if (address < mapping->start || address >= mapping->end)
		return 0;
	uint64_t offset = address - mapping->start + mapping->file_offset;
	struct loaded_file *loaded = dead->file_of_mapping->pdata[index];
	int fd = loaded					   ? elf_file_of(dead, loaded, offset)
		 : g_str_has_suffix(mapping->path, ".jsa") ? archive_of(pages, mapping)
							   : -1;
	ssize_t done = fd < 0 ? 0 : pread(fd, to, MIN(size, mapping->end - address), (off_t)offset);
	return (size_t)MAX(done, 0);
}

static size_t read_memory(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	struct file_pages *pages = (struct file_pages *)memory;
	struct target_memory *saved = &pages->dead->core->memory;
	size_t done = 0;
	for (size_t piece = 1; piece && done < size; done += piece)
		piece = saved->read(saved, address + done, (char *)to + done, size - done)
				?: read_file(pages, address + done, (char *)to + done, size - done);
	return done;
}

struct target_memory *file_pages_new(struct core_process *dead)
{
	struct file_pages *pages = g_new(struct file_pages, 1);
	*pages = (struct file_pages){ .memory.read = read_memory, .dead = dead };
	return &pages->memory;
}

void file_pages_free(struct target_memory *memory)
{
	struct file_pages *pages = (struct file_pages *)memory;
	for (int i = 0; i < MOST_ARCHIVES && pages->archives[i].path; i++)
		descriptor_close(&pages->archives[i].fd);
	g_free(pages);
}
