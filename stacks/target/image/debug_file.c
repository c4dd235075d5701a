/* The search order for separate debug files, which docs/symbols.md lists. */
#include "stacks/target/image/debug_file.h"

#include <libdeflate.h>
#include <limits.h>
#include <string.h>

#include "stacks/target/image/safe_open.h"

struct hunt {
	const struct debug_search *search;
	const struct build_id *build_id;
	debug_file_filter *is_useful;
	bool has_checksum;
	uint32_t checksum;
	struct elf_file *found;
};

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
	uint8_t block[64 << 10];
	uint32_t checksum = 0;
	uint64_t size = (uint64_t)file->status.st_size;
	for (uint64_t offset = 0; offset < size; offset += sizeof(block)) {
		size_t count = MIN(sizeof(block), size - offset);
		if (!file_read_exactly(file->fd, block, count, offset))
			return false;
		checksum = libdeflate_crc32(checksum, block, count);
	}
	return checksum == expected;
}

static bool is_proved(const struct hunt *hunt, const struct elf_file *candidate)
{
	if (hunt->build_id->size && candidate->build_id.size)
		return build_id_equal(hunt->build_id, &candidate->build_id);
	return hunt->has_checksum && has_checksum(candidate, hunt->checksum);
}

static void try_path(struct hunt *hunt, int root, const char *folder, const char *name)
{
	if (hunt->found)
		return;
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autoptr(elf_file) candidate = elf_file_open(root, path);
	if (candidate && (!hunt->is_useful || hunt->is_useful(candidate)) &&
	    is_proved(hunt, candidate))
		hunt->found = g_steal_pointer(&candidate);
}

static void try_both_roots(struct hunt *hunt, const char *folder, const char *name)
{
	if (hunt->search->root != OWN_ROOT)
		try_path(hunt, hunt->search->root, folder, name);
	try_path(hunt, OWN_ROOT, folder, name);
}

static void try_symbol_folders(struct hunt *hunt, const char *name, const char *ending)
{
	g_autofree char *whole_name = g_strconcat(name, ending, NULL);
	for (const char *const *folder = hunt->search->symbol_folders; folder && *folder; folder++)
		try_path(hunt, OWN_ROOT, *folder, whole_name);
}

static void try_build_id(struct hunt *hunt)
{
	if (!hunt->build_id->size)
		return;
	g_autofree char *id = build_id_to_text(hunt->build_id);
	g_autofree char *in_tree = g_strdup_printf(".build-id/%.2s/%s", id, id + 2);
	try_symbol_folders(hunt, in_tree, ".debug");
	try_symbol_folders(hunt, in_tree, "");
	try_symbol_folders(hunt, id, ".debug");
	try_symbol_folders(hunt, id, "/debuginfo");

	g_autofree char *name = g_strconcat(in_tree, ".debug", NULL);
	try_both_roots(hunt, SYSTEM_DEBUG_FOLDER, name);
}

/* Both kinds of link are a name and then its proof. Returns the whole section, to be freed. */
static char *read_link(const struct elf_file *file, const char *section_name, size_t *size)
{
	const Elf64_Shdr *section = file ? elf_file_section(file, section_name) : NULL;
	if (!section || section->sh_size > PATH_MAX)
		return NULL;
	*size = section->sh_size;
	return file_read_new(file->fd, *size, section->sh_offset);
}

static void try_debug_link(struct hunt *hunt)
{
	size_t size;
	g_autofree char *name = read_link(hunt->search->file, ".gnu_debuglink", &size);
	if (!name || strlen(name) + sizeof(hunt->checksum) >= size || strchr(name, '/'))
		return;
	memcpy(&hunt->checksum, name + size - sizeof(hunt->checksum), sizeof(hunt->checksum));
	hunt->has_checksum = true;

	g_autofree char *folder = g_path_get_dirname(hunt->search->path);
	g_autofree char *hidden_folder = g_build_filename(folder, ".debug", NULL);
	g_autofree char *system_folder = g_build_filename(SYSTEM_DEBUG_FOLDER, folder, NULL);
	try_symbol_folders(hunt, name, "");
	try_both_roots(hunt, folder, name);
	try_both_roots(hunt, hidden_folder, name);
	try_both_roots(hunt, system_folder, name);
}

struct elf_file *debug_file_find(const struct debug_search *search, debug_file_filter *is_useful)
{
	struct hunt hunt = { .search = search,
			     .build_id = search->build_id,
			     .is_useful = is_useful };
	try_build_id(&hunt);
	if (!hunt.found)
		try_debug_link(&hunt);

	g_autofree char *name = g_path_get_basename(search->path);
	try_symbol_folders(&hunt, name, ".debug");
	try_symbol_folders(&hunt, name, "");
	try_symbol_folders(&hunt, search->path, "");
	return hunt.found;
}

bool debug_file_read_alternate_link(const struct elf_file *debug_file, char **name,
				    struct build_id *build_id)
{
	size_t size;
	g_autofree char *link = read_link(debug_file, ".gnu_debugaltlink", &size);
	size_t id_start = link ? strlen(link) + 1 : 0;
	if (!link || id_start >= size || size - id_start > BUILD_ID_MAX_SIZE)
		return false;
	build_id->size = (uint8_t)(size - id_start);
	memcpy(build_id->bytes, link + id_start, build_id->size);
	*name = g_steal_pointer(&link);
	return true;
}

struct elf_file *debug_file_find_alternate(const struct debug_search *search,
					   const struct elf_file *debug_file, const char *name,
					   const struct build_id *build_id)
{
	struct hunt hunt = { .search = search, .build_id = build_id };
	try_build_id(&hunt);

	g_autofree char *link = g_strdup_printf("/proc/thread-self/fd/%d", debug_file->fd);
	g_autofree char *debug_path = g_file_read_link(link, NULL);
	g_autofree char *folder = g_path_get_dirname(debug_path ?: search->path);
	try_both_roots(&hunt, g_path_is_absolute(name) ? "/" : folder, name);

	g_autofree char *base_name = g_path_get_basename(name);
	try_symbol_folders(&hunt, base_name, "");
	return hunt.found;
}
