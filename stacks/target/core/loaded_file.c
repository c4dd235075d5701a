/* Looks for a core's file where it lay, among the debug files and on the servers, and proves it. */
#include "stacks/target/core/loaded_file.h"

#include <errno.h>
#include <unistd.h>

#include "stacks/target/core/core_notes.h"
#include "stacks/target/image/debug_file.h"
#include "stacks/target/image/mapped_file.h"
#include "stacks/target/image/safe_open.h"

#define MOST_SEGMENTS 64
/* What a core has of each ELF file. */
#define HEAD_SIZE SMALLEST_PAGE
#define NT_GO_BUILD_ID 4

#define GIVE_THE_FILE "Put the file that the process ran in a folder, and give that with --symbols."

struct file_search {
	const struct loaded_file *file;
	struct core_file *core;
	struct build_id build_id;
	/* Go's own id is too long for that, but the first page holds it. */
	bool has_go_id;
	struct elf_file *found;
};

struct loaded_file *loaded_file_read(struct core_file *core, const struct core_mapping *mapping)
{
	Elf64_Ehdr header;
	if (mapping->file_offset ||
	    !target_memory_read(&core->memory, mapping->start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != ELF_MACHINE ||
	    header.e_phentsize != sizeof(Elf64_Phdr) || header.e_phnum > MOST_SEGMENTS)
		return NULL;
	size_t size = header.e_phnum * sizeof(Elf64_Phdr);
	g_autofree struct loaded_file *file = g_malloc0(sizeof(*file) + size);
	file->first = mapping;
	if (target_memory_read(&core->memory, mapping->start + header.e_phoff, file->segments,
			       size))
		file->segment_count = header.e_phnum;
	for (uint32_t i = 0; i < file->segment_count; i++) {
		if (file->segments[i].p_type != PT_LOAD)
			continue;
		file->load_address = elf_segment_load_address(
			&file->segments[i], (struct process_address){ mapping->start }, 0);
		return g_steal_pointer(&file);
	}
	return NULL;
}

/* False where @mapping shows nothing of @segment. */
static bool find_load_address(const Elf64_Phdr *segment, const struct core_mapping *mapping,
			      uint64_t *address)
{
	*address = elf_segment_load_address(segment, (struct process_address){ mapping->start },
					    mapping->file_offset);
	return elf_segment_is_mapped(segment, mapping->file_offset, mapping->end - mapping->start);
}

bool loaded_file_has(const struct loaded_file *file, const struct core_mapping *mapping)
{
	uint64_t address;
	for (uint32_t i = 0; i < file->segment_count; i++)
		if (find_load_address(&file->segments[i], mapping, &address) &&
		    address == file->load_address)
			return g_str_equal(mapping->path, file->first->path);
	return false;
}

bool loaded_file_finds_code(const struct loaded_file *file, const struct core_mapping *mapping,
			    uint64_t *load_address)
{
	/* One page can hold both code and data, and is then mapped once for each. */
	bool is_the_loaders = loaded_file_has(file, mapping);
	for (uint32_t i = 0; i < file->segment_count; i++)
		if (elf_segment_is_code(&file->segments[i]) &&
		    find_load_address(&file->segments[i], mapping, load_address) &&
		    (!is_the_loaders || *load_address == file->load_address))
			return true;
	return false;
}

static void read_ids(struct file_search *search, const Elf64_Phdr *segment)
{
	uint8_t notes[HEAD_SIZE];
	uint64_t address = search->file->load_address + segment->p_vaddr;
	size_t size = search->core->memory.read(&search->core->memory, address, notes,
						MIN(segment->p_filesz, sizeof(notes)));
	uint64_t alignment = segment->p_align == 8 ? 8 : 4;
	Elf64_Nhdr note;
	for (uint64_t at = 0, value; at + sizeof(note) <= size;
	     at = note_padded(value + note.n_descsz, alignment)) {
		memcpy(&note, notes + at, sizeof(note));
		const uint8_t *name = notes + at + sizeof(note);
		value = note_padded(at + sizeof(note) + note.n_namesz, alignment);
		if (value + note.n_descsz > size || note.n_namesz != sizeof("GNU"))
			continue;
		search->has_go_id |= note.n_type == NT_GO_BUILD_ID && note.n_descsz &&
				     memcmp(name, "Go", sizeof("Go")) == 0 &&
				     address + size - search->file->first->start <= HEAD_SIZE;
		if (note.n_type == NT_GNU_BUILD_ID && memcmp(name, "GNU", sizeof("GNU")) == 0 &&
		    note.n_descsz <= BUILD_ID_MAX_SIZE && !search->build_id.size) {
			search->build_id.size = (uint8_t)note.n_descsz;
			memcpy(search->build_id.bytes, notes + value, note.n_descsz);
		}
	}
}

/* A separate debug file has the same build id, but no code and no CFI. */
static bool has_code(const struct elf_file *file)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].sh_flags & SHF_EXECINSTR && elf_file_section_at(file, i))
			return true;
	return !file->section_count;
}

static bool has_same_head(const struct file_search *search, const struct elf_file *file)
{
	uint8_t saved[HEAD_SIZE], stored[HEAD_SIZE];
	size_t size = MIN(HEAD_SIZE, (uint64_t)file->status.st_size);
	return target_memory_read(&search->core->memory, search->file->first->start, saved, size) &&
	       file_read_exactly(file->fd, stored, size, 0) && memcmp(saved, stored, size) == 0;
}

/* Returns the error number where @path cannot be opened. */
static int try_path(struct file_search *search, const char *path)
{
	int fd = search->found ? -1 : open_regular_file(OWN_ROOT, path);
	if (fd < 0)
		return errno;
	/* A core may name any file. Those of procfs claim to be empty, and some lose what is read.
	 */
	struct stat status;
	if (fstat(fd, &status) != 0 || !status.st_size) {
		close(fd);
		return 0;
	}
	g_autoptr(elf_file) file = elf_file_new(fd, NULL);
	if (file && has_code(file) &&
	    (search->build_id.size ? build_id_equal(&search->build_id, &file->build_id)
				   : has_same_head(search, file)))
		search->found = g_steal_pointer(&file);
	return 0;
}

/* Two builds can have the same first page. */
static bool may_be_rebuilt(const struct file_search *search)
{
	struct timespec file = search->found->status.st_ctim, core = search->core->status.st_mtim;
	return search->file->first->was_deleted || file.tv_sec > core.tv_sec ||
	       (file.tv_sec == core.tv_sec && file.tv_nsec > core.tv_nsec);
}

static void try_folders(struct file_search *search, const char *const *folders)
{
	const char *path = search->file->first->path;
	g_autofree char *name = g_path_get_basename(path);
	for (const char *const *folder = folders; folder && *folder; folder++) {
		g_autofree char *by_name = g_build_filename(*folder, name, NULL);
		g_autofree char *by_path = g_build_filename(*folder, path, NULL);
		try_path(search, by_name);
		try_path(search, by_path);
	}
	struct debug_search by_id = { path, &search->build_id, NULL, OWN_ROOT, folders };
	if (!search->found)
		search->found = debug_file_find(&by_id, has_code);
}

static void try_servers(struct file_search *search, struct core_search *sources)
{
	if (search->found || !search->build_id.size || !sources->download)
		return;
	g_autofree char *problem = NULL;
	g_autofree char *path = sources->download(&search->build_id, &problem);
	if (path)
		try_path(search, path);
	if (!problem)
		return;
	notes_add(sources->notes, "%s", problem);
	sources->download = NULL;
}

static char *describe_problem(const struct file_search *search, int failure)
{
	if (failure && failure != ENOENT && failure != ENOTDIR)
		return g_strdup(problem_of_opening(failure));
	g_autofree char *id = build_id_to_text(&search->build_id);
	return g_strdup_printf(
		"%s%s%s.\n" GIVE_THE_FILE,
		failure ? "there is no such file here"
		: *id	? "the file now there is another build"
			: "it has no build id, and the file now there is another or newer",
		*id ? ", and the core's has build id " : "", id);
}

struct image *loaded_file_image(struct loaded_file *file, struct core_file *core,
				struct core_search *sources)
{
	if (file->image)
		return file->image;
	struct file_search search = { .file = file, .core = core };
	for (uint32_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].p_type == PT_NOTE)
			read_ids(&search, &file->segments[i]);
	bool has_id = search.build_id.size || search.has_go_id;
	const char *path = file->first->path;
	int failure = try_path(&search, path);
	if (search.found && !has_id && may_be_rebuilt(&search))
		g_clear_pointer(&search.found, elf_file_unref);
	try_folders(&search, sources->symbol_folders);
	try_servers(&search, sources);

	g_autoptr(elf_file) found = search.found;
	if (found && !has_id && sources->notes)
		notes_add(sources->notes,
			  "names in %s are uncertain: it has no build id, so only its first page "
			  "was compared with the core.\nLink it with -Wl,--build-id.",
			  path);
	g_autofree char *problem = describe_problem(&search, failure);
	return file->image = found ? image_store_add(sources->images, found, path, OWN_ROOT, 0)
				   : image_store_add_unreadable(sources->images, path,
								&search.build_id, problem);
}
