/* One file of code, and the tables in it that the unwinder asks for. */
#include "stacks/target/image/image.h"

#include <sys/mman.h>

#include "stacks/target/image/crash_denylist.h"
#include "stacks/target/image/dwarf_sections.h"
#include "stacks/target/image/go_table.h"
#include "stacks/target/image/image_source.h"
#include "stacks/target/image/unwind_entries.h"

struct image {
	struct image_facts facts;
	struct elf_file *file;
	int root;
	const char *const *symbol_folders;

	/* Its code segments lie at different distances from their places in the file. */
	bool has_shifted_code;

	struct file_view contents;
	unsigned code_looks;
	bool tried_eh_frame, tried_debug_frame, tried_go_table, tried_unwind_entries;
	struct range_index unwind_entries;
	Elf *eh_frame_owner;
	Dwarf_CFI *eh_frame;
	struct dwarf_sections *debug_frame;
	struct go_table *go_table;
};

static bool is_marked_as_program(const struct elf_file *file, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entries[64];
	size_t count = MIN(dynamic->p_filesz, sizeof(entries)) / sizeof(*entries);
	if (!file_read_exactly(file->fd, entries, count * sizeof(*entries), dynamic->p_offset))
		return false;
	for (size_t i = 0; i < count; i++)
		if (entries[i].d_tag == DT_FLAGS_1)
			return entries[i].d_un.d_val & DF_1_PIE;
	return false;
}

static bool is_program(const struct elf_file *file)
{
	if (file->header.e_type == ET_EXEC || !file->header.e_entry)
		return file->header.e_type == ET_EXEC;
	for (size_t i = 0; i < file->segment_count; i++) {
		if (file->segments[i].p_type == PT_INTERP)
			return true;
		if (file->segments[i].p_type == PT_DYNAMIC)
			return is_marked_as_program(file, &file->segments[i]);
	}
	return false;
}

static void read_facts(struct image *image)
{
	const struct elf_file *file = image->file;
	struct image_facts *facts = &image->facts;
	facts->build_id = file->build_id;
	facts->entry_point.value = file->header.e_entry;
	facts->is_program = is_program(file);
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (!elf_segment_is_code(segment))
			continue;
		image->has_shifted_code |=
			facts->code_end.value &&
			segment->p_vaddr - segment->p_offset !=
				facts->code_start.value - facts->code_file_offset;
		if (!facts->code_end.value || segment->p_vaddr < facts->code_start.value) {
			facts->code_start.value = segment->p_vaddr;
			facts->code_file_offset = segment->p_offset;
		}
		facts->code_end.value =
			MAX(facts->code_end.value, segment->p_vaddr + segment->p_memsz);
	}
}

struct image *image_new(struct image_facts facts, struct elf_file *file, int root,
			const char *const *symbol_folders)
{
	struct image *image = g_new(struct image, 1);
	*image = (struct image){ facts, file, root, .symbol_folders = symbol_folders };
	image->facts.path = g_strdup(facts.path);
	image->facts.problem = g_strdup(facts.problem);
	if (file)
		read_facts(image);
	return image;
}

void image_free(struct image *image)
{
	range_index_clear(&image->unwind_entries);
	go_table_free(image->go_table);
	dwarf_sections_free(image->debug_frame);
	dwarf_cfi_end(image->eh_frame);
	elf_end(image->eh_frame_owner);
	file_view_clear(&image->contents);
	elf_file_unref(image->file);
	g_free((char *)image->facts.path);
	g_free((char *)image->facts.problem);
	g_free(image);
}

const struct image_facts *image_facts(const struct image *image)
{
	return &image->facts;
}

struct elf_file *image_file(const struct image *image)
{
	return image->file;
}

struct debug_search image_debug_search(const struct image *image)
{
	return (struct debug_search){ .path = image->facts.path,
				      .build_id = &image->facts.build_id,
				      .file = image->file,
				      .root = image->root,
				      .symbol_folders = image->symbol_folders };
}

struct code_span image_code_span(const struct image *image, struct file_address address)
{
	const struct elf_file *file = image->file;
	const struct image_facts *facts = &image->facts;
	struct code_span span = { 0, facts->code_start, facts->code_end, facts->code_file_offset };
	const Elf64_Phdr *segment =
		image->has_shifted_code ? elf_file_segment(file, address) : NULL;
	if (!segment || !elf_segment_is_code(segment))
		return span;
	return (struct code_span){ .number = segment - file->segments + 1,
				   .start = { segment->p_vaddr },
				   .end = { segment->p_vaddr + segment->p_memsz },
				   .file_offset = segment->p_offset };
}

/* The kernel maps 64 KiB around each place that is looked at, which is seldom needed again. */
#define LOOKS_BETWEEN_RELEASES 256

const uint8_t *image_code(struct image *image, struct file_address address, size_t *available)
{
	const struct elf_file *file = image->file;
	const Elf64_Phdr *segment = file ? elf_file_segment(file, address) : NULL;
	if (!segment || !elf_segment_is_code(segment) || !elf_file_is_unchanged(file))
		return NULL;
	if (!image->contents.bytes &&
	    !file_view_map(&image->contents, file->fd, 0, (size_t)file->status.st_size))
		return NULL;
	if (++image->code_looks % LOOKS_BETWEEN_RELEASES == 0)
		madvise(image->contents.bytes, image->contents.size, MADV_DONTNEED);
	uint64_t skipped = address.value - segment->p_vaddr;
	*available = segment->p_filesz - skipped;
	return image->contents.bytes + segment->p_offset + skipped;
}

static bool is_first_try(const struct image *image, bool *tried)
{
	bool is_first = image->file && !*tried;
	*tried = true;
	if (image->file)
		crash_denylist_enter_file(&image->file->status);
	return is_first;
}

const struct range *image_unwind_entry(struct image *image, struct file_address address)
{
	if (is_first_try(image, &image->tried_unwind_entries))
		unwind_entries_read(image->file, &image->unwind_entries);
	return range_index_find(&image->unwind_entries, address.value);
}

/* libdw uses the search table only if its section comes before .eh_frame; gold and BOLT put it
 * after. Without it, libdw parses and keeps every entry up to the one it wants, which stalls the
 * drain loop in a large file. This swaps the two headers in libelf's copy. */
static void put_search_table_first(Elf *elf, const struct elf_file *file)
{
	const Elf64_Shdr *entries = elf_file_section(file, ".eh_frame");
	const Elf64_Shdr *table = elf_file_section(file, ".eh_frame_hdr");
	if (!entries || !table || table < entries)
		return;
	Elf64_Shdr *first = elf64_getshdr(elf_getscn(elf, (size_t)(entries - file->sections)));
	Elf64_Shdr *second = elf64_getshdr(elf_getscn(elf, (size_t)(table - file->sections)));
	if (first && second) {
		*first = *table;
		*second = *entries;
	}
}

Dwarf_CFI *image_eh_frame(struct image *image)
{
	if (!is_first_try(image, &image->tried_eh_frame))
		return image->eh_frame;
	/* With ELF_C_READ, libelf copies the section, so later changes to the file do no harm. */
	image->eh_frame_owner = elf_begin(image->file->fd, ELF_C_READ, NULL);
	if (image->eh_frame_owner) {
		put_search_table_first(image->eh_frame_owner, image->file);
		image->eh_frame = dwarf_getcfi_elf(image->eh_frame_owner);
	}
	if (!elf_file_is_unchanged(image->file))
		g_clear_pointer(&image->eh_frame, dwarf_cfi_end);
	return image->eh_frame;
}

static bool has_debug_frame(const struct elf_file *file)
{
	return elf_file_debug_section(file, "frame") != NULL;
}

Dwarf_CFI *image_debug_frame(struct image *image)
{
	if (is_first_try(image, &image->tried_debug_frame)) {
		struct debug_search search = image_debug_search(image);
		g_autoptr(elf_file) file = has_debug_frame(image->file)
						   ? elf_file_ref(image->file)
						   : debug_file_find(&search, has_debug_frame);
		if (file)
			image->debug_frame = dwarf_sections_open(
				file, (const char *const[]){ "frame", NULL }, NULL);
	}
	return image->debug_frame ? dwarf_getcfi(dwarf_sections_handle(image->debug_frame)) : NULL;
}

const struct go_table *image_go_table(struct image *image)
{
	if (is_first_try(image, &image->tried_go_table))
		image->go_table = go_table_open(image->file);
	return image->go_table;
}
