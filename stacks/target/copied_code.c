/* Finds the file whose code belongs at an address, by what is left of it nearby, and compares. */
#include "stacks/target/copied_code.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "stacks/target/image/file_contents.h"
#include "stacks/target/image/image_source.h"

/* How long a loader may take from unmapping the code to making its copy executable. */
#define LONGEST_COPYING SECOND
/* Each may be a copy of another part of the same file. */
#define MOST_NEIGHBOURS 4
#define MOST_BREAKPOINTS 64
/* No record tells of a write to memory, so it is compared again, with up to 0.5% of a CPU. */
#define SHORTEST_COMPARING_INTERVAL (50 * MILLISECOND)
#define INTERVAL_IN_COMPARISONS 200

/* The process's code, and the data of its loaded files, as procfs last showed them. */
struct loaded_files {
	struct address_space space;
	struct task_status status;
	uint64_t read_time;
};

struct search {
	struct process *process;
	struct mapping *mapping;
	const struct file_holder *holder;
	/* The best so far. */
	enum likeness likeness;
	struct image *image;
	uint64_t base;
	bool was_refused;
};

void loaded_files_free(struct loaded_files *files)
{
	address_space_clear(&files->space);
	g_free(files);
}

static struct loaded_files *read_loaded_files(struct process *process, pid_t tid)
{
	struct loaded_files *files = g_new0(struct loaded_files, 1);
	files->read_time = clock_now();
	address_space_init(&files->space, 0);
	g_autofree char *maps = procfs_read(NULL, "%d/task/%d/maps", process->pid, tid);
	for (struct maps_reader each = { maps, .wants_data = true }; maps_reader_next(&each);)
		address_space_map(&files->space, &each.file, each.file_offset, 0);
	procfs_status(process->pid, tid, &files->status);
	return files;
}

/* With all the code that @file, loaded at @base, has inside the mapping. */
static enum likeness compare(struct search *search, const struct elf_file *file, uint64_t base)
{
	const struct mapped_file *mapped = &search->mapping->file;
	enum likeness likeness = ELSEWHERE;
	uint64_t done_up_to = mapped->start.value;
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		uint64_t first = base + segment->p_vaddr;
		uint64_t start = MAX(first, mapped->start.value);
		uint64_t end = MIN(first + segment->p_filesz, mapped->end.value);
		if (!elf_segment_is_code(segment) || start >= end)
			continue;
		/* Segments are in order of address, and overlap only in a damaged file. */
		if (start < done_up_to)
			return DIFFERENT;
		done_up_to = end;
		likeness = file_contents_compare(file, segment->p_offset + (start - first),
						 search->holder->memory, start, end - start,
						 MOST_BREAKPOINTS);
		search->was_refused |= likeness == UNREADABLE && errno == EPERM;
		if (likeness != SAME)
			return likeness;
	}
	return likeness == SAME && !elf_file_is_unchanged(file) ? DIFFERENT : likeness;
}

static void try_load_address(struct search *search, struct image *image, uint64_t base)
{
	if (search->likeness == SAME || (image == search->image && base == search->base))
		return;
	enum likeness likeness = compare(search, image_file(image), base);
	if (likeness > search->likeness) {
		search->likeness = likeness;
		search->image = image;
		search->base = base;
	}
}

/* NULL where it is unreadable, or is the mapping's own. */
static struct image *open_other_file(const struct search *search, const struct mapped_file *file,
				     uint64_t file_offset)
{
	const struct mapped_file *own = &search->mapping->file;
	if (search->likeness == SAME || !file->inode ||
	    (file->inode == own->inode && file->device == own->device))
		return NULL;
	struct file_holder holder = *search->holder;
	holder.file_offset = file_offset;
	struct image *image = image_store_find(search->process->commons->images, file, &holder);
	return image_file(image) ? image : NULL;
}

/* Returns whether @neighbour is part of a whole file, beyond which it is no use to look. */
static bool try_neighbour(struct search *search, const struct mapping *neighbour)
{
	struct image *image = open_other_file(search, &neighbour->file, neighbour->file_offset);
	if (!image)
		return false;
	const struct elf_file *file = image_file(image);
	uint64_t offset = neighbour->file_offset - image_facts(image)->archive_offset;
	unsigned tries = 0;
	for (size_t i = 0; i < file->segment_count && tries < MOST_SEGMENTS_IN_A_MAPPING; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (!elf_segment_is_mapped(segment, offset, mapped_file_size(&neighbour->file)))
			continue;
		tries++;
		try_load_address(search, image,
				 elf_segment_load_address(segment, neighbour->file.start, offset));
	}
	return file->section_names_size != 0;
}

static void try_neighbours(struct search *search, const struct address_space *space, int direction)
{
	guint index = address_space_first_past(space, search->mapping->file.start.value);
	for (int i = 0; i < MOST_NEIGHBOURS; i++) {
		index += direction;
		if (index >= space->mappings->len ||
		    try_neighbour(search, address_space_at(space, index)))
			return;
	}
}

/* A loader may have left nothing of the program's file mapped, but the kernel remembers it. */
static void try_program(struct search *search, const struct task_status *status)
{
	const struct mapped_file *mapped = &search->mapping->file;
	if (mapped->end.value <= status->code_start.value ||
	    mapped->start.value >= status->code_end.value)
		return;
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", search->holder->tid);
	g_autofree char *name = g_file_read_link(link, NULL);
	struct stat program;
	if (!name || stat(link, &program) != 0)
		return;
	struct mapped_file file = { .path = mapping_name_to_path(name),
				    .device = program.st_dev,
				    .inode = program.st_ino };
	struct image *image = file.path ? open_other_file(search, &file, 0) : NULL;
	if (image)
		try_load_address(search, image,
				 status->code_start.value - image_facts(image)->code_start.value);
}

bool copied_code_is_possible(const struct process *process, const struct mapping *mapping)
{
	/* A copy of the first segment starts like an ELF file, but has none of its sections. */
	const struct elf_file *own = mapping->image ? image_file(mapping->image) : NULL;
	if (process->has_ended || (own && own->section_names_size))
		return false;
	/* Around a reading of procfs, nothing is known of what lay there before. */
	return mapping->covers_file || mapping->file.time < process->read_time + LONGEST_COPYING;
}

static void plan_next_comparison(struct mapping *mapping, uint64_t cpu_time_before)
{
	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time_before;
	mapping->retry_time =
		clock_now() + MAX(SHORTEST_COMPARING_INTERVAL, cost * INTERVAL_IN_COMPARISONS);
}

/* Else the memory that would be compared is no longer that which the sample ran in. */
static bool is_still_there(struct loaded_files *files, const struct mapping *mapping)
{
	const struct mapping *now = address_space_find(&files->space, mapping->file.start);
	return now && (now->file.path && mapping->file.path ? now->file.inode == mapping->file.inode
							    : now->file.path == mapping->file.path);
}

void copied_code_find(struct process *process, struct mapping *mapping,
		      const struct file_holder *holder)
{
	if (!process->loaded_files || process->loaded_files->read_time < mapping->time) {
		g_clear_pointer(&process->loaded_files, loaded_files_free);
		process->loaded_files = read_loaded_files(process, holder->tid);
	}
	struct loaded_files *files = process->loaded_files;
	if (!is_still_there(files, mapping))
		return;

	uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct search search = { .process = process, .mapping = mapping, .holder = holder };
	try_neighbours(&search, &files->space, 1);
	try_neighbours(&search, &files->space, -1);
	try_program(&search, &files->status);
	if (search.likeness == ELSEWHERE)
		return;
	mapping->is_ambiguous = true;
	if (search.likeness == UNREADABLE && search.was_refused) {
		mapping->image = image_store_add_unreadable(
			process->commons->images, image_facts(search.image)->path, NULL,
			"the process has put other memory in the place of its code, which profd "
			"may not read to compare them.\n"
			"Run profd itself with sudo, or start the program with `profd record`.");
		mapping->bias = image_facts(search.image)->code_file_offset -
				image_facts(search.image)->code_start.value - search.base;
		return;
	}
	plan_next_comparison(mapping, cpu_time);
	if (search.likeness != SAME)
		return;
	mapping->image = search.image;
	mapping->bias = -search.base;
	mapping->is_copy = true;
	/* It means what its addresses meant before. */
	mapping->is_restless = false;
}

bool copied_code_still_matches(struct mapping *mapping, const struct file_holder *holder)
{
	uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct search search = { .mapping = mapping, .holder = holder };
	enum likeness likeness = compare(&search, image_file(mapping->image), -mapping->bias);
	plan_next_comparison(mapping, cpu_time);
	return likeness != DIFFERENT;
}
