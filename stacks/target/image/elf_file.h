/* An open native ELF file with a checked copy of its headers. It never changes once it is open,
 * so any thread may use it. */
#pragma once

#include <elf.h>
#include <glib.h>
#include <sys/stat.h>

#include "stacks/target/image/file_view.h"
#include "stacks/target/image/image.h"

typedef struct elf_file {
	int fd;
	/* As it was when the file was opened. */
	struct stat status;
	Elf64_Ehdr header;
	struct build_id build_id;
	Elf64_Phdr *segments;
	Elf64_Shdr *sections;
	size_t segment_count, section_count;
	char *section_names;
	size_t section_names_size;
} elf_file;

/* Takes @fd. NULL for any other kind of file; @problem may be NULL, and gets cause and cure. */
struct elf_file *elf_file_new(int fd, const char **problem);
/* As open_regular_file() and elf_file_new(). NULL too where descriptors are running out. */
struct elf_file *elf_file_open(int root, const char *path);
struct elf_file *elf_file_ref(struct elf_file *file);
void elf_file_unref(struct elf_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(elf_file, elf_file_unref)

/* False once the file was written to. Ask after reading: only then does it vouch for the bytes. */
bool elf_file_is_unchanged(const struct elf_file *file);

/* These give only sections that have bytes, all of them inside the file; else NULL. */
const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name);
const Elf64_Shdr *elf_file_section_at(const struct elf_file *file, size_t index);
const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
/* Finds ".debug_" @suffix, or its older compressed form. */
const Elf64_Shdr *elf_file_debug_section(const struct elf_file *file, const char *suffix);

/* False for a NULL @section. */
bool elf_file_view_section(const struct elf_file *file, const Elf64_Shdr *section,
			   struct file_view *view);

/* The loaded segment whose bytes in the file hold @address, or NULL. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, struct file_address address);
bool elf_file_read(const struct elf_file *file, struct file_address address, void *buffer,
		   size_t size);

/* Bounds the work for a file that claims any number of segments in one place. */
#define MOST_SEGMENTS_IN_A_MAPPING 16

bool elf_segment_is_code(const Elf64_Phdr *segment);
/* Whether a mapping of @size bytes from @file_offset on shows any of a loaded segment's bytes. That
 * need not be what it was made for: one page of a file can hold several segments. */
bool elf_segment_is_mapped(const Elf64_Phdr *segment, uint64_t file_offset, uint64_t size);
bool elf_file_is_mapped(const struct elf_file *file, uint64_t file_offset, uint64_t size);

/* What to add to a file address to get the process's, if @segment is what a mapping of
 * @file_offset at @start is for. */
static inline uint64_t elf_segment_load_address(const Elf64_Phdr *segment,
						struct process_address start, uint64_t file_offset)
{
	return start.value - file_offset + segment->p_offset - segment->p_vaddr;
}

/* Never true of an unknown id. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
char *build_id_to_text(const struct build_id *id);
