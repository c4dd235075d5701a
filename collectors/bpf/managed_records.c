/* Tells BPF of the runtimes that it has missed, and takes their functions and frames. */
#include "collectors/bpf/managed_records.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "collectors/bpf/held_records.h"
#include "stacks/managed_stack.h"
#include "stacks/runtimes/table.h"

/* The map may have been full. */
#define TOLD_AGAIN_AFTER SECOND

struct managed_records {
	struct capture *capture;
	const struct sampler *sampler;
	struct process_watcher watcher;
	/* When BPF was last told of each process, as a GSIZE_TO_POINTER(). */
	GHashTable *told;
	bool has_news;
	uint32_t generation;
	GPtrArray *held;
};

static void forget_process(void *data, struct process *process)
{
	struct managed_records *records = data;
	uint64_t key = (uint64_t)process->pid;
	if (g_hash_table_remove(records->told, process))
		bpf_map_delete_elem(records->sampler->runtime_hints_descriptor, &key);
}

struct managed_records *managed_records_new(struct capture *capture, const struct sampler *sampler)
{
	struct managed_records *records = g_new(struct managed_records, 1);
	*records = (struct managed_records){
		.capture = capture,
		.sampler = sampler,
		.watcher = { .forgotten = forget_process, .data = records },
		.told = g_hash_table_new(NULL, NULL),
		.held = held_records_new(),
	};
	process_table_watch(capture->processes, &records->watcher);
	return records;
}

void managed_records_free(struct managed_records *records)
{
	process_table_unwatch(records->capture->processes, &records->watcher);
	g_hash_table_unref(records->told);
	g_ptr_array_unref(records->held);
	g_free(records);
}

/* Its other forks get the hint too where @is_for_family. */
static void write_hint(const struct managed_records *records, const struct process *process,
		       bool is_for_family)
{
	struct runtime_instance instance = managed_stack_instance(process);
	struct task_status status;
	bool has_mark = is_for_family && procfs_status(process->pid, process->pid, &status) &&
			status.program_mark;
	struct runtime_hint hint = { instance.anchor, instance.code_start, instance.code_size,
				     instance.version,
				     has_mark ? family_key(status.program_mark) : 0 };
	int hints = records->sampler->runtime_hints_descriptor;
	bpf_map_update_elem(hints, &(uint64_t){ process->pid }, &hint, BPF_ANY);
	if (has_mark)
		bpf_map_update_elem(hints, &hint.family, &hint, BPF_ANY);
}

void managed_records_tell(struct managed_records *records, struct process *process)
{
	uint64_t now = clock_now();
	uint64_t last = GPOINTER_TO_SIZE(g_hash_table_lookup(records->told, process));
	if (process->has_ended || (last && now - last < TOLD_AGAIN_AFTER))
		return;
	g_hash_table_insert(records->told, process, GSIZE_TO_POINTER(now));
	write_hint(records, process, false);
	records->has_news |= !last;
}

void managed_records_tell_of_scope(struct managed_records *records)
{
	g_autoptr(GPtrArray) processes = process_table_list(records->capture->processes);
	for (guint i = 0; i < processes->len; i++) {
		struct process *process = processes->pdata[i];
		if (!managed_stack_find_runtime(&records->capture->stacks, process))
			continue;
		g_hash_table_insert(records->told, process, GSIZE_TO_POINTER(clock_now()));
		write_hint(records, process, true);
	}
}

static void take_code(struct managed_records *records, const struct stack_record *record)
{
	const struct managed_walk *walk = (const void *)(record + 1);
	const struct code_part *lines = &walk->code.parts[CODE_LINES];
	size_t size = lines->width && lines->start < CODE_LINES_ROOM
			      ? MIN(lines->size, CODE_LINES_ROOM - lines->start)
			      : 0;
	struct process *process = process_table_find(records->capture->processes, record->pid);
	managed_store_add(records->capture->stacks.managed, runtime_reader(walk->instance.kind),
			  walk, size, process ? process->memory : NULL);
}

void managed_records_take(struct managed_records *records, const struct stack_record *record)
{
	if (record->flags & RECORD_IS_CODE) {
		take_code(records, record);
		return;
	}
	const struct managed_record *managed = (const void *)record;
	size_t size = sizeof(*managed) + managed->thread.count * sizeof(*managed->frames) +
		      record->user_depth * sizeof(uint32_t);
	held_records_keep(records->held, record, size);
}

void managed_records_fill(struct managed_records *records, const struct stack_record *record,
			  struct thread_capture *thread)
{
	const struct managed_record *held = held_records_find(records->held, record);
	if (!held)
		return;
	thread->managed = &held->thread;
	thread->managed_frames = held->frames;
	if (record->user_depth)
		thread->walked.sps = (const uint32_t *)(held->frames + held->thread.count);
}

bool managed_records_settle(struct managed_records *records)
{
	/* Each function that is still in use is then sent again, before the store can drop it. */
	uint32_t generation = managed_store_generation(records->capture->stacks.managed);
	struct shared_words sent = records->sampler->sent_codes;
	if (generation != records->generation)
		memset(sent.words, 0, sent.count * sizeof(*sent.words));
	records->generation = generation;
	bool has_news = records->has_news;
	records->has_news = false;
	return has_news;
}
