/* Finds a member by its ELF header, so the archive's format matters only for its name. */
#include "stacks/target/image/archive.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "arch/machine.h"
#include "base/descriptor.h"
#include "stacks/target/image/elf_file.h"

/* How far into a member its code may start, and how many ELF headers may lie before it there. */
#define FURTHEST_CODE (UINT64_C(256) << 20)
#define MOST_HEADERS 16

#define ZIP_MAGIC "PK\3\4"

/* The name follows, then the extra field that pads the member to its page, then the member. */
struct __attribute__((packed)) zip_header {
	char magic[4];
	uint8_t unused[22];
	uint16_t name_size, extra_size;
};

bool archive_may_hold_code(int fd, const char *path)
{
	char magic[4];
	if (!file_read_exactly(fd, magic, sizeof(magic), 0))
		return false;
	bool is_assembly = memcmp(magic, "MZ", 2) == 0;
	return memcmp(magic, ZIP_MAGIC, sizeof(magic)) == 0 ||
	       !(is_assembly || g_str_has_prefix(path, "/memfd:"));
}

static void extend(struct archive_member *member, uint64_t offset, uint64_t size)
{
	member->size = MAX(member->size, offset + size);
}

/* Sets @member's size to where its last part ends. Returns whether the mapping is of it. */
static bool measure(int fd, const Elf64_Ehdr *header, uint64_t file_offset, uint64_t size,
		    struct archive_member *member)
{
	g_autofree Elf64_Phdr *segments = file_read_new(fd, header->e_phnum * sizeof(Elf64_Phdr),
							member->offset + header->e_phoff);
	bool is_mapped = false;
	for (size_t i = 0; segments && i < header->e_phnum; i++) {
		is_mapped |=
			elf_segment_is_mapped(&segments[i], file_offset - member->offset, size);
		extend(member, segments[i].p_offset, segments[i].p_filesz);
	}
	if (!is_mapped)
		return false;

	size_t table_size = header->e_shnum * sizeof(Elf64_Shdr);
	g_autofree Elf64_Shdr *sections =
		file_read_new(fd, table_size, member->offset + header->e_shoff);
	if (sections && table_size)
		extend(member, header->e_shoff, table_size);
	for (size_t i = 0; sections && i < header->e_shnum; i++)
		if (sections[i].sh_type != SHT_NOBITS)
			extend(member, sections[i].sh_offset, sections[i].sh_size);
	return true;
}

bool archive_find_member(int fd, uint64_t file_offset, uint64_t size, struct archive_member *member)
{
	struct stat status;
	if (fstat(fd, &status) != 0 || file_offset >= (uint64_t)status.st_size)
		return false;
	unsigned headers = 0;
	for (uint64_t at = file_offset & -SMALLEST_PAGE;
	     at && file_offset - at <= FURTHEST_CODE && headers < MOST_HEADERS;
	     at -= SMALLEST_PAGE) {
		Elf64_Ehdr header;
		if (!file_read_exactly(fd, &header, sizeof(header), at) ||
		    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
			continue;
		headers++;
		*member = (struct archive_member){ .offset = at };
		if (measure(fd, &header, file_offset, size, member))
			return member->size <= (uint64_t)status.st_size - at;
	}
	return false;
}

char *archive_member_path(int fd, const char *path, const struct archive_member *member)
{
	size_t size = MIN(member->offset, sizeof(struct zip_header) + (size_t)2 * UINT16_MAX);
	g_autofree char *before = file_read_new(fd, size, member->offset - size);
	for (size_t distance = sizeof(struct zip_header); before && distance <= size; distance++) {
		const struct zip_header *header = (const void *)(before + size - distance);
		if (memcmp(header->magic, ZIP_MAGIC, sizeof(header->magic)) == 0 &&
		    header->name_size && header->name_size < PATH_MAX &&
		    sizeof(*header) + header->name_size + header->extra_size == distance) {
			g_autofree char *name =
				g_strndup((const char *)(header + 1), header->name_size);
			return g_strconcat(path, "!/", name, NULL);
		}
	}
	return g_strdup_printf("%s!0x%" PRIx64, path, member->offset);
}

int archive_copy_member(int fd, const struct archive_member *member)
{
	int copy = memfd_create("member", MFD_CLOEXEC);
	off_t at = (off_t)member->offset, end = at + (off_t)member->size;
	while (copy >= 0 && at < end)
		if (TEMP_FAILURE_RETRY(sendfile(copy, fd, &at, (size_t)(end - at))) <= 0)
			descriptor_close(&copy);
	return copy;
}
