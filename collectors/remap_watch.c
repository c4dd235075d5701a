/* Processes take turns, so the cost does not grow with their number. */
#include "collectors/remap_watch.h"

#include "base/clock.h"
#include "collectors/last_interval.h"
#include "stacks/target/devices.h"
#include "stacks/target/image/image_source.h"

#define SHORTEST_INTERVAL (50 * MILLISECOND)
/* So that the readings take 0.1% of a CPU. */
#define INTERVAL_IN_READINGS 1000
#define LONGEST_CREDIT SECOND
/* The last readings make a recording this much longer at most. */
#define TIME_FOR_LAST_READINGS (10 * MILLISECOND)
#define COPIES_KEPT 64

struct reading {
	struct process *process;
	uint64_t time;
	char *maps;
};

struct remap_watch {
	struct capture *capture;
	/* Of struct process and of struct reading, each with a reference to the process. */
	GQueue waiting;
	GArray *readings;
	uint64_t next_reading;
	/* Of struct last_interval, by each process that was sampled, with a reference to it. */
	GHashTable *intervals;
	uint64_t next_judging;
	/* Each thread's last, by its tid. */
	struct blind_copy {
		pid_t pid;
		uint64_t start, end;
	} copies[COPIES_KEPT];
	bool has_noted_device;
};

static void reading_clear(void *data)
{
	struct reading *reading = data;
	process_unref(reading->process);
	g_free(reading->maps);
}

struct remap_watch *remap_watch_new(struct capture *capture)
{
	struct remap_watch *watch = g_new0(struct remap_watch, 1);
	watch->capture = capture;
	watch->readings = g_array_new(FALSE, FALSE, sizeof(struct reading));
	g_array_set_clear_func(watch->readings, reading_clear);
	watch->intervals = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)process_unref,
						 (GDestroyNotify)last_interval_free);
	return watch;
}

void remap_watch_free(struct remap_watch *watch)
{
	g_queue_clear_full(&watch->waiting, (GDestroyNotify)process_unref);
	g_array_unref(watch->readings);
	g_hash_table_unref(watch->intervals);
	g_free(watch);
}

static struct last_interval *interval_of(struct remap_watch *watch, struct process *process)
{
	struct last_interval *interval = g_hash_table_lookup(watch->intervals, process);
	if (!interval)
		g_hash_table_insert(watch->intervals, process_ref(process),
				    interval = last_interval_new());
	return interval;
}

void remap_watch_add(struct remap_watch *watch, struct process *process, uint64_t time)
{
	if (!watch->capture->has_process_records)
		return;
	interval_of(watch, process);
	uint64_t certain = last_certain_time(process);
	if (process->awaits_comparison ||
	    (time < certain + SHORTEST_INTERVAL && process->anonymous_code_time <= certain))
		return;
	process->awaits_comparison = true;
	g_queue_push_tail(&watch->waiting, process_ref(process));
}

void remap_watch_add_sizes(struct remap_watch *watch, const struct sample *sample,
			   struct memory_sizes sizes)
{
	last_interval_add(interval_of(watch, sample->thread->process), sample, sizes);
}

void remap_watch_add_copy(struct remap_watch *watch, const struct thread *thread, uint64_t start,
			  uint64_t size)
{
	watch->copies[thread->tid % COPIES_KEPT] =
		(struct blind_copy){ thread->process->pid, start, start + size };
}

static void read_next(struct remap_watch *watch)
{
	struct reading reading = { .process = g_queue_pop_head(&watch->waiting),
				   .time = clock_now() };
	uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	reading.maps = reading.process->has_ended ? NULL : process_maps(reading.process);
	watch->next_reading +=
		(clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time) * INTERVAL_IN_READINGS;
	g_array_append_val(watch->readings, reading);
}

void remap_watch_read(struct remap_watch *watch, uint64_t now)
{
	watch->next_reading = MAX(watch->next_reading, now - MIN(now, LONGEST_CREDIT));
	while (watch->waiting.length && watch->next_reading <= now)
		read_next(watch);
}

bool remap_watch_read_last(struct remap_watch *watch)
{
	g_autoptr(GPtrArray) processes = process_table_list(watch->capture->processes);
	for (guint i = 0; i < processes->len; i++) {
		struct process *process = processes->pdata[i];
		if (!process->has_ended && process->stack_time > last_certain_time(process))
			remap_watch_add(watch, process, UINT64_MAX);
	}
	uint64_t end = clock_read(CLOCK_THREAD_CPUTIME_ID) + TIME_FOR_LAST_READINGS;
	while (watch->waiting.length && clock_read(CLOCK_THREAD_CPUTIME_ID) < end)
		read_next(watch);
	return watch->readings->len;
}

/* Records and procfs may disagree on a file's inode, as on overlayfs, or on its path. */
static bool is_other_code(const struct mapping *old, const struct mapped_file *file,
			  uint64_t file_offset)
{
	if (!old->file.path || !file->path)
		return old->file.path != file->path;
	return old->file.start.value - old->file_offset != file->start.value - file_offset ||
	       (old->file.inode != file->inode &&
		!g_str_equal(basename(old->file.path), basename(file->path)));
}

/* A true copy of the code has had the right names all along. */
static void note_wrong_names(struct capture *capture, struct process *process,
			     struct process_address place, const char *name)
{
	process->stack_time = clock_now();
	if (process->has_noted_remap ||
	    process_locate(process, place, &(struct frame){ 0 })->is_copy)
		return;
	process->has_noted_remap = true;
	capture_note(capture,
		     "some names of pid %d are uncertain: it moved other memory over the code of "
		     "%s, which profd saw up to %.2f s later.\n"
		     "To leave that time out, attach after the program has moved its code.",
		     process->pid, name,
		     (double)(process->stack_time - last_certain_time(process)) / SECOND);
}

/* A mapping follows each write to its file. */
static void check_file(struct capture *capture, struct process *process, struct mapping *mapping)
{
	const struct elf_file *file =
		mapping->image && !mapping->is_copy ? image_file(mapping->image) : NULL;
	if (!file || elf_file_is_unchanged(file))
		return;
	if (!process->has_noted_remap)
		capture_note(capture,
			     "some names of pid %d are uncertain: %s was overwritten while it ran, "
			     "and the last samples with the old names may be of the new code.\n"
			     "Replace a file that is in use by renaming another to it.",
			     process->pid, basename(mapping->file.path));
	process->has_noted_remap = true;
	address_space_move_stamp(&process->space, clock_now());
	mapping->stamp = process->space.stamp;
	mapping->image = NULL;
	mapping->is_resolved = false;
}

void remap_watch_check_files(struct remap_watch *watch, struct process *process)
{
	for (guint i = 0; i < process->space.mappings->len; i++)
		check_file(watch->capture, process, address_space_at(&process->space, i));
}

static void compare_mapping(struct capture *capture, const struct reading *reading,
			    const struct mapped_file *file, uint64_t file_offset)
{
	struct address_space *space = &reading->process->space;
	const struct mapping *replaced = NULL;
	guint first = address_space_first_past(space, file->start.value), index = first;
	for (; index < space->mappings->len; index++) {
		struct mapping *old = address_space_at(space, index);
		if (old->file.start.value >= file->end.value)
			break;
		/* A record has told of a later time. */
		if (old->time >= reading->time)
			return;
		if (is_other_code(old, file, file_offset))
			replaced = old;
		else
			check_file(capture, reading->process, old);
	}
	if (!replaced && index > first)
		return;
	g_autofree char *name = replaced && replaced->file.path && replaced->is_resolved
					? g_strdup(basename(replaced->file.path))
					: NULL;
	address_space_map(space, file, file_offset, reading->time);
	if (name)
		note_wrong_names(capture, reading->process, file->start, name);
}

static void drop_ended_processes(struct remap_watch *watch)
{
	for (GList *link = watch->waiting.head, *next; link; link = next) {
		struct process *process = link->data;
		next = link->next;
		if (!process->has_ended)
			continue;
		process->awaits_comparison = false;
		g_queue_delete_link(&watch->waiting, link);
		process_unref(process);
	}
}

/* For those that have ended, or with @is_last for all. */
static void judge_processes(struct remap_watch *watch, bool is_last)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, watch->intervals);
	struct process *process;
	for (struct last_interval *interval;
	     g_hash_table_iter_next(&each, (void **)&process, (void **)&interval);) {
		if (!is_last && !process->has_ended)
			continue;
		last_interval_judge(interval, process, watch->capture);
		g_hash_table_iter_remove(&each);
	}
}

static void check_copies(struct remap_watch *watch, const struct reading *reading)
{
	for (struct blind_copy *copy = watch->copies;
	     copy < watch->copies + COPIES_KEPT && !watch->has_noted_device; copy++) {
		if (copy->pid != reading->process->pid)
			continue;
		watch->has_noted_device = maps_have_device(reading->maps, copy->start, copy->end);
		if (watch->has_noted_device)
			capture_note(
				watch->capture,
				"the kernel's copies of a stack of pid %d run on into a "
				"device's mapping, and the device may notice those reads.\n"
				"Record with sudo or through the service, for the bpf collector.",
				copy->pid);
		copy->pid = 0;
	}
}

void remap_watch_compare(struct remap_watch *watch)
{
	for (guint i = 0; i < watch->readings->len; i++) {
		const struct reading *reading = &g_array_index(watch->readings, struct reading, i);
		struct process *process = reading->process;
		process->awaits_comparison = false;
		if (process->has_ended || !reading->maps || !reading->maps[0]) {
			last_interval_judge(interval_of(watch, process), process, watch->capture);
			continue;
		}
		/* First, since the reader cuts the text into lines. */
		check_copies(watch, reading);
		if (!process->is_in_doubt && process->read_time < reading->time)
			for (struct maps_reader each = { .rest = reading->maps };
			     maps_reader_next(&each);)
				compare_mapping(watch->capture, reading, &each.file,
						each.file_offset);
		process->compared_time = reading->time;
	}
	g_array_set_size(watch->readings, 0);
	uint64_t now = watch->capture->timeline->watermark;
	if (now < watch->next_judging)
		return;
	watch->next_judging = now + SHORTEST_INTERVAL;
	drop_ended_processes(watch);
	judge_processes(watch, false);
}

void remap_watch_finish(struct remap_watch *watch)
{
	judge_processes(watch, true);
}
