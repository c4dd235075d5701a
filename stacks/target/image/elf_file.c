/* Copies an ELF file's headers out of libelf, whose handles belong to one thread. */
#include "stacks/target/image/elf_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>

#include "arch/machine.h"
#include "base/descriptor.h"
#include "stacks/target/image/crash_denylist.h"
#include "stacks/target/image/safe_open.h"

/* Fewer than the image store leaves, so that its files can still have debug files. */
#define RESERVED_DESCRIPTORS 64
#define MAX_HOLES_SIZE ((off_t)1 << 30)
#define MAX_NOTES_SIZE (64 << 10)
#define MAX_SECTION_NAMES_SIZE (16 << 20)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

static bool holds_range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	uint64_t file_size = (uint64_t)file->status.st_size;
	return offset <= file_size && size <= file_size - offset;
}

static void copy_segments(struct elf_file *file, Elf *elf)
{
	size_t count;
	const Elf64_Phdr *segments = elf64_getphdr(elf);
	if (!segments || elf_getphdrnum(elf, &count) != 0)
		return;
	file->segments = g_memdup2(segments, count * sizeof(*segments));
	file->segment_count = count;
}

static void copy_sections(struct elf_file *file, Elf *elf)
{
	size_t count, names_index;
	if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names_index) != 0)
		return;
	file->sections = g_new0(Elf64_Shdr, count);
	file->section_count = count;
	for (size_t i = 0; i < count; i++)
		gelf_getshdr(elf_getscn(elf, i), &file->sections[i]);

	const Elf64_Shdr *names = elf_file_section_at(file, names_index);
	if (!names || names->sh_size > MAX_SECTION_NAMES_SIZE)
		return;
	file->section_names = file_read_new(file->fd, names->sh_size, names->sh_offset);
	file->section_names_size = file->section_names ? names->sh_size : 0;
}

static void look_for_build_id(struct elf_file *file, Elf *elf, uint64_t offset, uint64_t size,
			      uint64_t alignment)
{
	if (file->build_id.size || size > MAX_NOTES_SIZE || !holds_range(file, offset, size))
		return;
	Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)offset, size,
					       alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	GElf_Nhdr note;
	size_t next = 0, name, value;
	while (notes && (next = gelf_getnote(notes, next, &note, &name, &value))) {
		const char *bytes = notes->d_buf;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
		    memcmp(bytes + name, "GNU", sizeof("GNU")) == 0 &&
		    note.n_descsz <= BUILD_ID_MAX_SIZE) {
			file->build_id.size = (uint8_t)note.n_descsz;
			memcpy(file->build_id.bytes, bytes + value, note.n_descsz);
			return;
		}
	}
}

/* A debug file's segments may point at nothing, and a program may have no sections. */
static void find_build_id(struct elf_file *file, Elf *elf)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const Elf64_Shdr *section = &file->sections[i];
		if (section->sh_type == SHT_NOTE)
			look_for_build_id(file, elf, section->sh_offset, section->sh_size,
					  section->sh_addralign);
	}
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_NOTE)
			look_for_build_id(file, elf, segment->p_offset, segment->p_filesz,
					  segment->p_align);
	}
}

/* Holes cost a target nothing, yet a section that lay in them would be read like any other. */
static bool is_hollow(const struct elf_file *file)
{
	off_t size = file->status.st_size, holes = 0;
	for (off_t at = 0; size > MAX_HOLES_SIZE && at < size && holes <= MAX_HOLES_SIZE;) {
		off_t hole = lseek(file->fd, at, SEEK_HOLE);
		if (hole < at)
			break;
		off_t data = lseek(file->fd, hole, SEEK_DATA);
		at = data > hole ? data : size;
		holes += at - hole;
	}
	return holes > MAX_HOLES_SIZE;
}

/* Returns the problem, if there is one. */
static const char *read_headers(struct elf_file *file)
{
	bool is_there = fstat(file->fd, &file->status) == 0;
	if (crash_denylist_has(&file->status))
		return "profd's service crashed while it was reading this file.\n"
		       "Please report that. `systemctl reload profd` makes it try again.";
	if (is_hollow(file))
		return "it is a sparse file with over 1 GiB of holes.\n"
		       "Run a copy made with `cp --sparse=never`.";
	crash_denylist_enter_file(&file->status);
	elf_version(EV_CURRENT);
	g_autoptr(Elf) elf = elf_begin(file->fd, ELF_C_READ, NULL);
	if (!is_there || !elf || !gelf_getehdr(elf, &file->header))
		return "it is not an ELF file.\n"
		       "Only code from ELF files can be unwound and named.";
	if (file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    file->header.e_ident[EI_DATA] != ELFDATA2LSB || file->header.e_machine != ELF_MACHINE)
		return "it holds 32-bit code, or code for another processor.\n"
		       "Profile an " MACHINE_NAME " build of the program.";
	copy_segments(file, elf);
	copy_sections(file, elf);
	find_build_id(file, elf);
	return NULL;
}

struct elf_file *elf_file_new(int fd, const char **problem)
{
	g_autoptr(elf_file) file = g_atomic_rc_box_new0(struct elf_file);
	file->fd = fd;
	const char *cause = read_headers(file);
	if (problem)
		*problem = cause;
	return cause ? NULL : g_steal_pointer(&file);
}

struct elf_file *elf_file_open(int root, const char *path)
{
	int fd = open_regular_file(root, path);
	if (fd >= 0 && may_keep_descriptor(fd, RESERVED_DESCRIPTORS))
		return elf_file_new(fd, NULL);
	descriptor_close(&fd);
	return NULL;
}

struct elf_file *elf_file_ref(struct elf_file *file)
{
	return g_atomic_rc_box_acquire(file);
}

static void clear_file(void *data)
{
	struct elf_file *file = data;
	close(file->fd);
	g_free(file->segments);
	g_free(file->sections);
	g_free(file->section_names);
}

void elf_file_unref(struct elf_file *file)
{
	if (file)
		g_atomic_rc_box_release_full(file, clear_file);
}

bool elf_file_is_unchanged(const struct elf_file *file)
{
	crash_denylist_enter_file(&file->status);
	struct stat now;
	if (fstat(file->fd, &now) != 0 || now.st_size != file->status.st_size)
		return false;
	bool same_mtime = !memcmp(&now.st_mtim, &file->status.st_mtim, sizeof(now.st_mtim));
	bool same_ctime = !memcmp(&now.st_ctim, &file->status.st_ctim, sizeof(now.st_ctim));
	if (!file->build_id.size || (same_mtime && same_ctime))
		return same_mtime;

	/* It was renamed, deleted, touched, or overwritten with its old time put back. */
	g_autoptr(elf_file) again = elf_file_new(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), NULL);
	return again && build_id_equal(&again->build_id, &file->build_id);
}

const Elf64_Shdr *elf_file_section_at(const struct elf_file *file, size_t index)
{
	if (index == SHN_UNDEF || index >= file->section_count)
		return NULL;
	const Elf64_Shdr *section = &file->sections[index];
	bool has_bytes = section->sh_type != SHT_NOBITS && section->sh_size &&
			 holds_range(file, section->sh_offset, section->sh_size);
	return has_bytes ? section : NULL;
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->section_count; i++) {
		uint32_t at = file->sections[i].sh_name;
		if (at < file->section_names_size && strcmp(file->section_names + at, name) == 0)
			return elf_file_section_at(file, i);
	}
	return NULL;
}

const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].sh_type == type)
			return elf_file_section_at(file, i);
	return NULL;
}

const Elf64_Shdr *elf_file_debug_section(const struct elf_file *file, const char *suffix)
{
	g_autofree char *name = g_strconcat(".debug_", suffix, NULL);
	g_autofree char *older_name = g_strconcat(".zdebug_", suffix, NULL);
	return elf_file_section(file, name) ?: elf_file_section(file, older_name);
}

bool elf_file_view_section(const struct elf_file *file, const Elf64_Shdr *section,
			   struct file_view *view)
{
	return section && file_view_map(view, file->fd, section->sh_offset, section->sh_size);
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, struct file_address address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_LOAD && address.value >= segment->p_vaddr &&
		    address.value - segment->p_vaddr < segment->p_filesz &&
		    holds_range(file, segment->p_offset, segment->p_filesz))
			return segment;
	}
	return NULL;
}

bool elf_segment_is_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
	       segment->p_vaddr + segment->p_memsz > segment->p_vaddr;
}

bool elf_segment_is_mapped(const Elf64_Phdr *segment, uint64_t file_offset, uint64_t size)
{
	return segment->p_type == PT_LOAD && segment->p_filesz &&
	       (file_offset - segment->p_offset < segment->p_filesz ||
		segment->p_offset - file_offset < size);
}

bool elf_file_is_mapped(const struct elf_file *file, uint64_t file_offset, uint64_t size)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (elf_segment_is_mapped(&file->segments[i], file_offset, size))
			return true;
	return false;
}

bool elf_file_read(const struct elf_file *file, struct file_address address, void *buffer,
		   size_t size)
{
	const Elf64_Phdr *segment = elf_file_segment(file, address);
	if (!segment)
		return false;
	uint64_t skipped = address.value - segment->p_vaddr;
	return size <= segment->p_filesz - skipped &&
	       file_read_exactly(file->fd, buffer, size, segment->p_offset + skipped);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size && a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

char *build_id_to_text(const struct build_id *id)
{
	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < id->size; i++)
		g_string_append_printf(text, "%02x", id->bytes[i]);
	return g_string_free(text, FALSE);
}
