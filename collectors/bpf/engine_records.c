/* Keeps BPF's table of engines in step with the store's. */
#include "collectors/bpf/engine_records.h"

#include <bpf/bpf.h>

#include "collectors/bpf/held_records.h"
#include "stacks/engine_stack.h"

struct engine_records {
	struct capture *capture;
	struct sampler *sampler;
	struct process_watcher watcher;
	/* By process: the version of its engine that BPF has, as a GUINT_TO_POINTER(). */
	GHashTable *versions;
	GPtrArray *held;
};

static void forget_process(void *data, struct process *process)
{
	struct engine_records *records = data;
	if (g_hash_table_remove(records->versions, process))
		bpf_map_delete_elem(records->sampler->uploaded_engines_descriptor, &process->pid);
}

struct engine_records *engine_records_new(struct capture *capture, struct sampler *sampler)
{
	struct engine_records *records = g_new(struct engine_records, 1);
	*records = (struct engine_records){
		.capture = capture,
		.sampler = sampler,
		.watcher = { .forgotten = forget_process, .data = records },
		.versions = g_hash_table_new(NULL, NULL),
		.held = held_records_new(),
	};
	process_table_watch(capture->processes, &records->watcher);
	engine_stack_prepare(&capture->stacks, &capture->options->scope);
	engine_records_publish(records);
	return records;
}

void engine_records_free(struct engine_records *records)
{
	process_table_unwatch(records->capture->processes, &records->watcher);
	g_hash_table_unref(records->versions);
	g_ptr_array_unref(records->held);
	g_free(records);
}

void engine_records_take(struct engine_records *records, const struct stack_record *record)
{
	const struct engine_record *head = (const void *)record;
	held_records_keep(records->held, record,
			  sizeof(*head) + head->count * sizeof(struct engine_frame));
}

void engine_records_fill(struct engine_records *records, const struct stack_record *record,
			 struct thread_capture *thread)
{
	const struct engine_record *held = held_records_find(records->held, record);
	if (!held)
		return;
	thread->walked.engine_frames = (const struct engine_frame *)(held + 1);
	thread->walked.engine_count = held->count;
}

void engine_records_publish(struct engine_records *records)
{
	const GPtrArray *engines = engine_store_list(records->capture->stacks.engines);
	if (engines->len && records->sampler->lacks_engines)
		capture_note(records->capture,
			     "Java's and JavaScript's stacks cost more than usual: the kernel has "
			     "refused the BPF program that walks them, so profd walks copies.\n"
			     "PROFD_DEBUG_BPF=1 shows the kernel's reasons.");
	records->sampler->lacks_engines &= !engines->len;
	for (guint i = 0; i < engines->len; i++) {
		struct engine *engine = engines->pdata[i];
		struct process *process = engine->process;
		/* Then BPF sends no copies, whose walks would find the layout and the new code. */
		if (records->capture->options->frame_pointers_only && engine_is_ready(engine))
			engine_update_code(engine);
		if (engine->layout != LAYOUT_UNKNOWN)
			sampler_add_engines(records->sampler, 1u << engine->file->reader->kind);
		int table = records->sampler->uploaded_engines_descriptor;
		void *version = GUINT_TO_POINTER(engine->version);
		if (table < 0 || process->has_ended ||
		    g_hash_table_lookup(records->versions, process) == version)
			continue;
		g_hash_table_insert(records->versions, process, version);
		/* Where the table is full, the process's stacks go on being finished here. */
		bpf_map_update_elem(table, &process->pid,
				    &(struct uploaded_engine){ .instance = engine->instance,
							       .code = engine->code },
				    BPF_ANY);
	}
}
