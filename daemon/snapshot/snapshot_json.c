/* Fills the report's keys, which must never change. Addresses are hexadecimal strings, since many
 * JSON readers keep only 53 bits of a number. */
#include "daemon/snapshot/snapshot_json.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "analysis/profile/terms.h"
#include "analysis/report/json_fields.h"
#include "daemon/snapshot/culprit.h"
#include "daemon/snapshot/lock_report.h"
#include "daemon/snapshot/signal_names.h"
#include "daemon/snapshot/stack_hash.h"
#include "daemon/snapshot/tasks.h"
#include "stacks/target/image/elf_file.h"

/* Of one group. More would take a gigabyte, and tell nothing. */
#define MOST_LISTED_TASKS 10000

struct describer {
	const struct snapshot *snapshot;
	bool is_private;
	/* From each image to its first mapping. */
	GHashTable *mappings;
};

static json_object *new_text(const char *text)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
	return valid ? json_object_new_string(valid) : NULL;
}

void snapshot_json_set_text(json_object *object, const char *key, const char *text)
{
	set_child(object, key, new_text(text));
}

static json_object *new_texts(char *const *texts)
{
	json_object *array = json_object_new_array();
	for (; texts && *texts; texts++)
		json_object_array_add(array, new_text(*texts));
	return array;
}

static void set_address(json_object *object, const char *key, uint64_t address)
{
	char text[sizeof("0x") + 16];
	g_snprintf(text, sizeof(text), "0x%" PRIx64, address);
	set_text(object, key, text);
}

static void set_flag(json_object *object, const char *key, bool flag)
{
	set_child(object, key, json_object_new_boolean(flag));
}

static void set_hashes(json_object *object, const char *offset_free, const char *offset_rich)
{
	snapshot_json_set_text(object, "offset_free_hash", offset_free);
	snapshot_json_set_text(object, "offset_rich_hash", offset_rich);
}

static const char *without_folder(const char *path)
{
	return path ? basename(path) : NULL;
}

void snapshot_json_set_signal(json_object *object, const struct signal_facts *signal)
{
	static const char *const keys[] = { "signal", "signal_number", "signal_code",
					    "fault_address", "sender_pid" };
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		set_child(object, keys[i], NULL);
	if (!signal->number)
		return;
	g_autofree char *name = signal_name(signal->number);
	set_text(object, "signal", name);
	set_number(object, "signal_number", signal->number);
	snapshot_json_set_text(object, "signal_code",
			       signal_code_name(signal->number, signal->code));
	if (signal->code <= 0)
		set_number(object, "sender_pid", signal->source);
	else if (signal->code != SI_KERNEL)
		set_address(object, "fault_address", signal->source);
}

static void describe_memory(json_object *memory, pid_t pid)
{
	static const char *const fields[][2] = {
		{ "resident", "VmRSS" }, { "peak_resident", "VmHWM" }, { "anonymous", "RssAnon" },
		{ "swapped", "VmSwap" }, { "virtual", "VmSize" },      { "peak_virtual", "VmPeak" },
	};
	pid_t tid = procfs_live_thread(pid);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		int64_t kibibytes = procfs_status_number(tid, fields[i][1], 10);
		if (kibibytes >= 0)
			set_number(memory, fields[i][0], kibibytes << 10);
	}
}

json_object *snapshot_json_new(const struct snapshot *snapshot, const char *kind, bool is_private)
{
	json_object *report = json_object_new_object();
	set_number(report, "protocol_version", REPORT_PROTOCOL_VERSION);
	set_text(report, "kind", kind);
	/* These come early, so that the start of a file is enough to group it. */
	set_hashes(report, NULL, NULL);
	const struct snapshot_thread *first = snapshot->core ? snapshot->threads->pdata[0] : NULL;
	snapshot_json_set_signal(report, first ? &first->signal : &(struct signal_facts){ 0 });
	set_child(report, "failfast_message", NULL);

	g_autoptr(GDateTime) second =
		g_date_time_new_from_unix_utc(snapshot->time / G_USEC_PER_SEC);
	g_autoptr(GDateTime) time = g_date_time_add(second, snapshot->time % G_USEC_PER_SEC);
	g_autofree char *spelt_time = g_date_time_format(time, "%FT%T.%fZ");
	set_text(report, "time", spelt_time);
	set_number(report, "pid", snapshot->pid);
	snapshot_json_set_text(report, "name", snapshot->process->name);
	set_child(report, "arguments", is_private ? NULL : new_texts(snapshot->process->arguments));

	struct utsname system;
	uname(&system);
	snapshot_json_set_text(report, "host",
			       is_private || snapshot->core ? NULL : system.nodename);
	if (!snapshot->core)
		snapshot_json_set_text(report, "kernel_release", system.release);
	snapshot_json_set_text(report, "architecture", system.machine);
	set_text(report, "profd_version", PROFD_VERSION);
	set_flag(report, "private", is_private);
	json_object *memory = set_child(report, "memory", json_object_new_object());
	if (!snapshot->core)
		describe_memory(memory, snapshot->pid);
	set_child(report, "notes", json_object_new_array());
	set_child(report, "modules", json_object_new_array());
	set_child(report, "threads", json_object_new_array());
	return report;
}

static void describe_module(json_object *module, const struct mapping *mapping, bool is_private)
{
	const struct image_facts *facts = image_facts(mapping->image);
	g_autofree char *build_id = build_id_to_text(&facts->build_id);
	snapshot_json_set_text(module, "name", without_folder(facts->path));
	snapshot_json_set_text(module, "path", is_private ? NULL : facts->path);
	snapshot_json_set_text(module, "build_id", facts->build_id.size ? build_id : NULL);
	set_address(module, "load_address", -mapping->bias);
	set_address(module, "code_start", mapping->file.start.value);
}

static json_object *describe_modules(struct describer *describer)
{
	json_object *modules = json_object_new_array();
	struct process *process = describer->snapshot->process;
	g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < process->space.mappings->len; i++) {
		struct mapping *mapping = address_space_at(&process->space, i);
		struct frame frame;
		process_locate(process, mapping->file.start, &frame);
		if (!mapping->image)
			continue;
		struct mapping *first = g_hash_table_lookup(describer->mappings, mapping->image);
		if (!first) {
			first = mapping;
			json_object *row = add_row(modules);
			g_hash_table_insert(describer->mappings, mapping->image, mapping);
			g_hash_table_insert(rows, mapping, row);
			describe_module(row, mapping, describer->is_private);
		}
		/* A file's code may be in several mappings. */
		if (mapping->bias == first->bias)
			set_address(g_hash_table_lookup(rows, first), "code_end",
				    mapping->file.end.value);
	}
	return modules;
}

static void describe_frame(const struct describer *describer, json_object *row,
			   const struct named_frame *named, uint32_t level)
{
	const struct frame *frame = &named->frame;
	const struct source_line *line = named->line_count ? &named->lines[level] : NULL;
	const char *file = line ? line->file : NULL;
	/* Namesakes are told apart only once all names are in. */
	const char *function = line ? line->function : NULL;
	snapshot_json_set_text(row, "function",
			       line && named->names ? named->names[level] : function);
	snapshot_json_set_text(row, "module",
			       frame->image ? without_folder(image_facts(frame->image)->path)
					    : NULL);
	bool is_interpreted = frame->kind == FRAME_INTERPRETED;
	uint64_t offset = is_interpreted ? 0 : frame->offset;
	set_address(row, "offset", offset);
	const struct mapping *mapping = g_hash_table_lookup(describer->mappings, frame->image);
	set_address(row, "address", offset - (mapping ? mapping->bias : 0));
	snapshot_json_set_text(row, "file", describer->is_private ? without_folder(file) : file);
	set_child(row, "line", line && line->line ? json_object_new_uint64(line->line) : NULL);
	set_text(row, "kind", frame_kind_name(frame->kind));
	uint32_t traits = line ? line->traits : 0;
	set_flag(row, "managed",
		 is_interpreted ? named->has_real_name && !(traits & TRAIT_STUB)
				: named->is_managed || frame->kind != FRAME_NATIVE);
	set_flag(row, "inlined", level + 1 < named->line_count);
	if (traits & (TRAIT_BYTECODE | TRAIT_COMPILED))
		set_flag(row, "compiled", traits & TRAIT_COMPILED);
	if (traits & TRAIT_STUB)
		set_flag(row, "stub", true);
	if (traits & TRAIT_GUESS)
		set_flag(row, "guessed", true);
	if (named->runtime)
		set_text(row, "runtime", named->runtime);
}

static json_object *describe_frames(const struct describer *describer,
				    const struct snapshot_thread *thread)
{
	json_object *frames = json_object_new_array();
	struct culprit culprit;
	bool has_culprit = thread->has_crashed && culprit_find((const void *)thread->frames->pdata,
							       thread->frames->len, &culprit);
	for (guint i = 0; i < thread->frames->len; i++) {
		const struct named_frame *named = thread->frames->pdata[i];
		for (uint32_t level = 0; level < MAX(named->line_count, 1); level++) {
			json_object *row = add_row(frames);
			describe_frame(describer, row, named, level);
			if (has_culprit && i == culprit.frame && level == culprit.level)
				set_flag(row, "blamed", true);
			for (size_t gap = 0; !level && gap < G_N_ELEMENTS(thread->gaps); gap++)
				if (thread->gaps[gap].count && thread->gaps[gap].next == i)
					set_number(row, "omitted_before", thread->gaps[gap].count);
		}
	}
	return frames;
}

static json_object *describe_registers(const struct registers *registers)
{
	json_object *object = json_object_new_object();
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		if (register_is_known(registers, number))
			set_address(object, register_names[number], registers->values[number]);
	return object;
}

static json_object *describe_exception(const struct snapshot_thread *thread, bool is_private)
{
	if (!thread->exception_type)
		return NULL;
	json_object *exception = json_object_new_object();
	snapshot_json_set_text(exception, "type", thread->exception_type);
	snapshot_json_set_text(exception, "message", is_private ? NULL : thread->exception_message);
	return exception;
}

static void describe_stack(const struct describer *describer, json_object *row,
			   const struct snapshot_thread *thread)
{
	set_child(row, "frames", describe_frames(describer, thread));
	/* The stream's causes of truncation are the walk's, counted from the same first one. */
	uint32_t cause = thread->end - WALK_NO_RULE + PROFD__V1__TRUNCATION__TRUNCATION_NO_RULE;
	snapshot_json_set_text(row, "truncated",
			       thread->end == WALK_REACHED_ROOT ? NULL
								: truncation_term(cause).key);
}

static void describe_thread(const struct describer *describer, json_object *row,
			    const struct snapshot_thread *thread)
{
	const struct sample *sample = &thread->sample;
	set_number(row, "tid", sample->thread->tid);
	snapshot_json_set_text(row, "name", sample->thread->name);
	set_flag(row, "crashed", thread->has_crashed);
	if (thread->has_crashed) {
		snapshot_json_set_signal(row, &thread->signal);
		set_flag(row, "stack_overflow", thread->has_overflowed);
	}
	set_text(row, "state", state_name(sample->state));
	/* A core shows only a wait that a signal would have interrupted. */
	if (describer->snapshot->core && sample->state == THREAD_RUNNING && !thread->has_crashed)
		set_flag(row, "state_guessed", true);
	snapshot_json_set_text(row, "system_call", sample->system_call);
	static const char *const gil_states[] = {
		[GIL_RELEASED] = "released", [GIL_HELD] = "held", [GIL_AWAITED] = "awaited"
	};
	if (thread->gil != GIL_UNKNOWN)
		set_text(row, "gil", gil_states[thread->gil]);
	set_child(row, "managed_exception", describe_exception(thread, describer->is_private));
	set_hashes(row, NULL, NULL);
	set_child(row, "registers", describe_registers(&sample->registers));
	set_child(row, "kernel_frames", new_texts(thread->kernel_frames));
	describe_stack(describer, row, thread);
}

static void describe_threads(const struct describer *describer, json_object *report)
{
	const struct snapshot *snapshot = describer->snapshot;
	json_object *rows = set_child(report, "threads", json_object_new_array());
	g_autofree struct stack_hash *free_hashes =
		g_new(struct stack_hash, snapshot->threads->len);
	g_autofree struct stack_hash *rich_hashes =
		g_new(struct stack_hash, snapshot->threads->len);
	size_t count = 0;
	for (guint i = 0; i < snapshot->threads->len; i++) {
		const struct snapshot_thread *thread = snapshot->threads->pdata[i];
		if (thread->sample.thread->exit_time && !thread->has_crashed)
			continue;
		json_object *row = add_row(rows);
		describe_thread(describer, row, thread);
		if (!snapshot->is_named)
			continue;
		struct stack_hashes hashes = stack_hashes_of(thread);
		set_hashes(row, hashes.offset_free.text, hashes.offset_rich.text);
		free_hashes[count] = hashes.offset_free;
		rich_hashes[count++] = hashes.offset_rich;
	}
	if (!count)
		return;
	if (((const struct snapshot_thread *)snapshot->threads->pdata[0])->has_crashed)
		set_hashes(report, free_hashes[0].text, rich_hashes[0].text);
	else
		set_hashes(report, stack_hash_combine(free_hashes, count).text,
			   stack_hash_combine(rich_hashes, count).text);
}

static void describe_tasks(const struct describer *describer, json_object *row,
			   const struct snapshot_tasks *tasks)
{
	set_text(row, "kind", tasks->kind);
	set_text(row, "state", state_name(tasks->common.sample.state));
	snapshot_json_set_text(row, "reason", tasks->reason);
	set_number(row, "count", tasks->members->len);
	describe_stack(describer, row, &tasks->common);
	json_object *members = set_child(row, "members", json_object_new_array());
	for (guint i = 0; i < MIN(tasks->members->len, MOST_LISTED_TASKS); i++) {
		const struct listed_task *task =
			&g_array_index(tasks->members, struct listed_task, i);
		json_object *member = add_row(members);
		if (task->id)
			set_number(member, "id", task->id);
		/* A program may name a task after the request that it serves. */
		if (task->name && !describer->is_private)
			snapshot_json_set_text(member, "name", task->name);
		if (task->awaited && !describer->is_private)
			snapshot_json_set_text(member, "awaits", task->awaited);
	}
}

void snapshot_json_set_threads(json_object *report, const struct snapshot *snapshot,
			       bool is_private)
{
	g_autoptr(GHashTable) mappings = g_hash_table_new(NULL, NULL);
	struct describer describer = { snapshot, is_private, mappings };
	set_child(report, "modules", describe_modules(&describer));
	describe_threads(&describer, report);
	lock_report_add(report, snapshot);
	json_object *groups =
		snapshot->tasks ? set_child(report, "tasks", json_object_new_array()) : NULL;
	for (guint i = 0; groups && i < snapshot->tasks->len; i++)
		describe_tasks(&describer, add_row(groups), snapshot->tasks->pdata[i]);

	json_object *notes = set_child(report, "notes", json_object_new_array());
	for (guint i = 0; i < snapshot->notes->len; i++)
		if (!is_private || !strchr(snapshot->notes->pdata[i], '/'))
			json_object_array_add(notes, new_text(snapshot->notes->pdata[i]));
}

const char *snapshot_json_spell(json_object *report)
{
	return json_object_to_json_string_ext(report, JSON_C_TO_STRING_PRETTY |
							      JSON_C_TO_STRING_SPACED |
							      JSON_C_TO_STRING_NOSLASHESCAPE);
}
