/* Tells code from data among a core's mappings, and gives each its file's image. */
#include "stacks/target/core/core_process.h"

#include <sys/mman.h>
#include <unistd.h>

#include "stacks/target/core/core_notes.h"
#include "stacks/target/core/file_pages.h"
#include "stacks/target/core/loaded_file.h"

#define LARGEST_VDSO (1 << 20)

static const struct core_mapping *mapping_at(const struct core_file *core, guint index)
{
	return &g_array_index(core->mappings, struct core_mapping, index);
}

/* The core's own, for it may come from another kernel. */
static struct image *open_vdso(struct core_process *dead, const struct mapped_file *mapped)
{
	size_t size = MIN(mapped_file_size(mapped), LARGEST_VDSO);
	g_autofree void *bytes = g_malloc(size);
	size = dead->core->memory.read(&dead->core->memory, mapped->start.value, bytes, size);
	int fd = memfd_create("vdso", MFD_CLOEXEC);
	bool is_written = write(fd, bytes, size) == (ssize_t)size;
	g_autoptr(elf_file) file = elf_file_new(fd, NULL);
	if (file && is_written)
		return image_store_add(dead->search.images, file, mapped->path, -1, 0);
	return image_store_add_unreadable(
		dead->search.images, mapped->path, NULL,
		"the core lacks it.\nLet the kernel or gcore make the core.");
}

static void find_image(struct image_finder *finder, struct mapping *mapping)
{
	struct core_process *dead = (struct core_process *)finder;
	const struct mapped_file *mapped = &mapping->file;
	if (g_str_equal(mapped->path, "[vdso]")) {
		mapping->image = open_vdso(dead, mapped);
		mapping->bias = -mapped->start.value;
		return;
	}
	guint index = core_file_find_mapping(dead->core, mapped->start.value);
	struct loaded_file *file = dead->file_of_mapping->pdata[index];
	uint64_t load_address;
	if (file) {
		if (!loaded_file_finds_code(file, mapping_at(dead->core, index), &load_address))
			return;
		mapping->image = loaded_file_image(file, dead->core, &dead->search);
		mapping->bias = -load_address;
	} else if (!g_str_has_prefix(mapped->path, "/memfd:")) {
		/* As in a live process, a memfd that is no ELF file holds a runtime's code. */
		mapping->image =
			image_store_add_unreadable(dead->search.images, mapped->path, NULL,
						   "the core has no ELF header of it, so no file "
						   "can be proved to be the same.\n"
						   "If it is an ELF file, set bit 4 in "
						   "/proc/PID/coredump_filter before a dump.");
		mapping->bias = mapping->file_offset - mapped->start.value;
	}
}

/* The loader's mappings of a file follow the one that holds its header. Others go by the path. */
static void find_loaded_files(struct core_process *dead)
{
	g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
	struct loaded_file *last = NULL;
	for (guint i = 0; i < dead->core->mappings->len; i++) {
		const struct core_mapping *mapping = mapping_at(dead->core, i);
		struct loaded_file *file = last && loaded_file_has(last, mapping) ? last : NULL;
		if (!file && (file = loaded_file_read(dead->core, mapping))) {
			g_ptr_array_add(dead->files, last = file);
			g_hash_table_insert(by_path, (char *)mapping->path, file);
		}
		g_ptr_array_add(dead->file_of_mapping, file);
	}
	for (guint i = 0; i < dead->core->mappings->len; i++) {
		const struct core_mapping *mapping = mapping_at(dead->core, i);
		struct loaded_file *file = g_hash_table_lookup(by_path, mapping->path);
		if (!dead->file_of_mapping->pdata[i] && file &&
		    file->first->was_deleted == mapping->was_deleted)
			dead->file_of_mapping->pdata[i] = file;
	}
}

/* gdb leaves out what it can read from a file, and with that the mapping's rights. */
static bool is_code(const struct core_process *dead, guint index)
{
	const struct core_mapping *mapping = mapping_at(dead->core, index);
	const struct core_segment *segment = core_file_segment(dead->core, mapping->start);
	const struct loaded_file *file = dead->file_of_mapping->pdata[index];
	if (segment)
		return segment->flags & PF_X;
	return file ? loaded_file_finds_code(file, mapping, &(uint64_t){ 0 }) : !dead->files->len;
}

static void add_code(struct core_process *dead, uint64_t start, uint64_t end, const char *path,
		     uint64_t file_offset)
{
	struct mapped_file file = { .path = path, .start = { start }, .end = { end } };
	address_space_map(&dead->process->space, &file, file_offset, 0);
}

/* In order of address, so that each is appended. A file's mapping replaces its segment. */
static void add_all_code(struct core_process *dead)
{
	const struct core_file *core = dead->core;
	for (guint s = 0, m = 0; s < core->segments->len || m < core->mappings->len;) {
		const struct core_mapping *mapping =
			m < core->mappings->len ? mapping_at(core, m) : NULL;
		const struct core_segment *segment =
			s < core->segments->len
				? &g_array_index(core->segments, struct core_segment, s)
				: NULL;
		if (segment && (!mapping || segment->start <= mapping->start)) {
			if (segment->flags & PF_X)
				add_code(dead, segment->start, segment->end,
					 segment->start == core->vdso ? "[vdso]" : NULL, 0);
			s++;
		} else if (mapping && is_code(dead, m++)) {
			add_code(dead, mapping->start, mapping->end, mapping->path,
				 mapping->file_offset);
		}
	}
}

struct core_process *core_process_new(struct core_file *core, const struct core_search *search)
{
	struct core_process *dead = g_new(struct core_process, 1);
	struct process *process = process_new(NULL, core->pid, 0);
	*dead = (struct core_process){ .finder = { find_image },
				       .core = core,
				       .search = *search,
				       .process = process,
				       .files = g_ptr_array_new_with_free_func(g_free),
				       .file_of_mapping = g_ptr_array_new() };
	process->memory = dead->memory = file_pages_new(dead);
	process->finder = &dead->finder;
	process->has_ended = process->is_described = true;
	process->arguments = core_notes_arguments(core);
	g_strlcpy(process->name, core->name, sizeof(process->name));
	find_loaded_files(dead);
	add_all_code(dead);
	if (!core->file_list)
		notes_add(search->notes,
			  "the core lists no files, so its stacks are truncated and unnamed.\n"
			  "For a process with very many mappings, raise "
			  "kernel.core_file_note_size_limit, or use gcore.");
	return dead;
}

void core_process_free(struct core_process *dead)
{
	process_unref(dead->process);
	file_pages_free(dead->memory);
	g_ptr_array_unref(dead->file_of_mapping);
	g_ptr_array_unref(dead->files);
	core_file_free(dead->core);
	g_free(dead);
}
