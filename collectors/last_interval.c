/* mremap() over a file's code makes a process's code smaller, and needs a source of that size. */
#include "collectors/last_interval.h"

#include <sys/stat.h>
#include <unistd.h>

#include "arch/machine.h"
#include "base/clock.h"
#include "stacks/target/image/image_source.h"

#define MOST_SUSPECTS 64

struct last_interval {
	/* At the last sample that told them, and its time or 0. */
	struct memory_sizes sizes;
	uint64_t time;
	/* Of struct process_address, or NULL: the mappings that may have gone when the code last
	 * became smaller, which was between these times. */
	GArray *suspects;
	uint64_t before_fall, after_fall;
	/* The last such later time after which a sample still lay in one of them. */
	uint64_t covered_time;
};

struct last_interval *last_interval_new(void)
{
	return g_new0(struct last_interval, 1);
}

void last_interval_free(struct last_interval *interval)
{
	g_clear_pointer(&interval->suspects, g_array_unref);
	g_free(interval);
}

static bool is_sampled_file(const struct mapping *mapping)
{
	return mapping->file.inode && mapping->image;
}

/* What mremap() moves into the place of code was executable before, or a record would follow. So
 * the source shows as code that never seems to run. The kernel's own page is none. */
static bool may_be_source(const struct mapping *mapping)
{
	return !mapping->file.path && !mapping->is_resolved &&
	       mapping->file.start.value < INT64_MAX;
}

static bool has_source(const struct address_space *space, uint64_t size)
{
	for (guint i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = address_space_at(space, i);
		if (may_be_source(mapping) && mapped_file_size(&mapping->file) == size)
			return true;
	}
	return false;
}

/* A part of a larger mapping is suspected only where a source is in sight. */
static void list_suspects(struct last_interval *interval, const struct address_space *space,
			  uint64_t fall)
{
	g_clear_pointer(&interval->suspects, g_array_unref);
	interval->suspects = g_array_new(FALSE, FALSE, sizeof(struct process_address));
	bool may_be_part = has_source(space, fall);
	for (guint i = 0; i < space->mappings->len && interval->suspects->len < MOST_SUSPECTS;
	     i++) {
		const struct mapped_file *file = &address_space_at(space, i)->file;
		if (file->inode &&
		    (may_be_part ? mapped_file_size(file) >= fall : mapped_file_size(file) == fall))
			g_array_append_val(interval->suspects, file->start);
	}
}

/* Code that was merely unmapped has no more samples, until a record tells of it again. */
static bool lies_in_suspect(const struct last_interval *interval, const struct sample *sample)
{
	for (guint i = 0; i < interval->suspects->len; i++) {
		const struct mapping *mapping = address_space_find(
			&sample->thread->process->space,
			g_array_index(interval->suspects, struct process_address, i));
		if (!mapping || !is_sampled_file(mapping) || mapping->time > interval->before_fall)
			continue;
		for (const struct frame *frame = sample->stack->frames;
		     frame < sample->stack->frames + sample->stack->depth; frame++)
			if (frame->kind == FRAME_NATIVE && frame->image == mapping->image)
				return true;
	}
	return false;
}

void last_interval_add(struct last_interval *interval, const struct sample *sample,
		       struct memory_sizes sizes)
{
	const struct process *process = sample->thread->process;
	int16_t fall = (int16_t)(interval->sizes.code_pages - sizes.code_pages);
	/* A library takes its read-only data along. */
	bool was_closed = (int16_t)(interval->sizes.other_pages - sizes.other_pages) > 0;
	/* A runtime that compiles code makes it writable and frees it as a matter of course. */
	if (interval->time && fall > 0 && !was_closed && !process->jit) {
		list_suspects(interval, &process->space, (uint64_t)fall * SMALLEST_PAGE);
		interval->before_fall = interval->time;
		interval->after_fall = sample->time;
	}
	interval->sizes = sizes;
	interval->time = sample->time;
	if (interval->after_fall > MAX(last_certain_time(process), interval->covered_time) &&
	    lies_in_suspect(interval, sample))
		interval->covered_time = interval->after_fall;
}

/* Where the samples tell the code's size, it shows the move of any source but a new one. */
static bool has_source_for_a_file(const struct last_interval *interval,
				  const struct process *process, bool has_probes)
{
	const struct address_space *space = &process->space;
	uint64_t since = interval->time ? last_certain_time(process) : 0;
	g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = address_space_at(space, i);
		if (may_be_source(mapping) && (!since || mapping->time > since) &&
		    mapping->time <= process->stack_time)
			g_hash_table_add(sizes, GSIZE_TO_POINTER(mapped_file_size(&mapping->file)));
	}
	/* The kernel maps a page in which it steps through probed instructions. */
	if (has_probes)
		g_hash_table_remove(sizes, GSIZE_TO_POINTER(getpagesize()));
	for (guint i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = address_space_at(space, i);
		if (is_sampled_file(mapping) &&
		    g_hash_table_contains(sizes,
					  GSIZE_TO_POINTER(mapped_file_size(&mapping->file))))
			return true;
	}
	return false;
}

/* A file that changed before the last reading was no longer mapped then. */
static bool has_changed_since(const struct elf_file *file, uint64_t time)
{
	struct stat status;
	if (elf_file_is_unchanged(file) || fstat(file->fd, &status) != 0)
		return false;
	uint64_t change = (uint64_t)status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec;
	uint64_t age = clock_now() - time;
	return change + 2 * clock_file_step() + age >= clock_read(CLOCK_REALTIME);
}

/* The kernel lets nobody write to a program while it runs. */
static bool is_program(const struct process *process, guint index)
{
	const char *path = address_space_at(&process->space, index)->file.path;
	return index == 0 && g_str_has_prefix(basename(path), process->name);
}

static const char *find_overwritten_file(const struct process *process)
{
	for (guint i = 0; i < process->space.mappings->len; i++) {
		const struct mapping *mapping = address_space_at(&process->space, i);
		if (is_sampled_file(mapping) && mapping->file.path && !mapping->is_copy &&
		    image_file(mapping->image) && !is_program(process, i) &&
		    has_changed_since(image_file(mapping->image), last_certain_time(process)))
			return mapping->file.path;
	}
	return NULL;
}

void last_interval_judge(const struct last_interval *interval, struct process *process,
			 struct capture *capture)
{
	if (process->has_noted_remap || process->stack_time <= last_certain_time(process))
		return;
	const char *path = find_overwritten_file(process);
	process->has_noted_remap =
		path || interval->covered_time > last_certain_time(process) ||
		(!process->jit &&
		 has_source_for_a_file(interval, process, capture->options->kernel_events));
	if (path)
		capture_note(capture,
			     "some names of pid %d are uncertain: %s was overwritten at about the "
			     "time of its last samples, which may be of the new code.\n"
			     "Replace a file that is in use by renaming another to it.",
			     process->pid, basename(path));
	else if (process->has_noted_remap)
		capture_note(
			capture,
			"some names of pid %d are uncertain: it may have moved other memory over "
			"a file's code, and profd could not read its mappings after that.\n"
			"To leave that time out, attach after the program has moved its code.",
			process->pid);
}
