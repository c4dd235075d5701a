/* The doctor's checks of one process: access, the collectors, its files' names and its runtime. */
#include "base/text/printable.h"
#include "collectors/bpf/bpf_collector.h"
#include "daemon/doctor/doctor.h"
#include "stacks/runtimes/engine/store.h"
#include "stacks/runtimes/table.h"
#include "stacks/symbols/image_names.h"
#include "stacks/target/image/image_source.h"
#include "stacks/target/scope.h"

#define MOST_FILES_LISTED 8

static struct sampling_options options_for(const pid_t *pid)
{
	return (struct sampling_options){ .scope = { .pids = pid, .pid_count = 1 },
					  .max_depth = DEFAULT_MAX_DEPTH };
}

bool doctor_check_access(pid_t pid)
{
	struct scope scope = options_for(&pid).scope;
	g_autoptr(GError) error = NULL;
	if (!scope_check(&scope, &error)) {
		finding_print(VERDICT_FAILED, "target", "%s", error->message);
		return false;
	}
	g_autofree char *description = scope_describe(&scope);
	finding_print(VERDICT_OK, "target", "%s", description);
	return true;
}

static bool opens(const struct collector_type *type, pid_t pid, enum sampling_mode mode,
		  GError **error)
{
	struct sampling_options options = options_for(&pid);
	options.mode = mode;
	g_autofree char *passed_over = NULL;
	g_autoptr(collector) collector = collector_open(type, &options, &passed_over, error);
	return collector != NULL;
}

const struct collector_type *doctor_check_collectors(pid_t pid)
{
	const struct collector_type *choice = NULL;
	for (const struct collector_type *const *next = collector_types; *next; next++) {
		const struct collector_type *type = *next;
		const char *danger = type->danger ? type->danger() : NULL;
		g_autoptr(GError) error = NULL;
		if (danger) {
			finding_print(VERDICT_FAILED, type->name, "%s", danger);
			continue;
		}
		if (!opens(type, pid, SAMPLE_CPU_TIME, &error)) {
			finding_print(VERDICT_FAILED, type->name, "%s", error->message);
			continue;
		}
		if (collector_stops_threads(type)) {
			finding_print(choice ? VERDICT_OK : VERDICT_LIMITED, type->name,
				      "works, but stops threads, so auto never takes it%s",
				      choice ? ""
					     : ".\nAllow stops, which can cut a long read or "
					       "write short, with --collector ptrace.");
			continue;
		}
		if (opens(type, pid, SAMPLE_WALL_TIME, &error))
			finding_print(VERDICT_OK, type->name, "works%s",
				      choice ? "" : ", and is the one that auto takes");
		else
			finding_print(VERDICT_LIMITED, type->name, "in wall mode, %s",
				      error->message);
		choice = choice ?: type;
	}
	return choice;
}

static void add_files(enum verdict verdict, const GPtrArray *paths, const char *remark)
{
	if (!paths->len)
		return;
	g_autoptr(GString) list = g_string_new(NULL);
	for (guint i = 0; i < MIN(paths->len, MOST_FILES_LISTED); i++) {
		g_autofree char *name = g_path_get_basename(paths->pdata[i]);
		g_string_append(list, i ? ", " : "");
		printable_append(list, name);
	}
	if (paths->len > MOST_FILES_LISTED)
		g_string_append_printf(list, " and %u more", paths->len - MOST_FILES_LISTED);
	finding_print(verdict, "symbols", "%s: %s", list->str, remark);
}

static GPtrArray *list_images(struct process *process)
{
	GPtrArray *images = g_ptr_array_new();
	for (guint i = 0; i < process->space.mappings->len; i++) {
		const struct mapped_file *file = &address_space_at(&process->space, i)->file;
		struct frame frame;
		if (file->path && file->path[0] == '/' &&
		    process_locate(process, file->start, &frame) && frame.image &&
		    !g_ptr_array_find(images, frame.image, NULL))
			g_ptr_array_add(images, frame.image);
	}
	return images;
}

static void judge_images(const GPtrArray *images)
{
	g_autoptr(GPtrArray) with_lines = g_ptr_array_new();
	g_autoptr(GPtrArray) with_functions = g_ptr_array_new();
	g_autoptr(GPtrArray) stripped = g_ptr_array_new();
	GPtrArray *paths[] = { [NAMES_LINES] = with_lines,
			       [NAMES_FUNCTIONS] = with_functions,
			       [NAMES_EXPORTS] = stripped };
	for (guint i = 0; i < images->len; i++) {
		const struct image_facts *facts = image_facts(images->pdata[i]);
		struct debug_search search = image_debug_search(images->pdata[i]);
		g_autofree char *path = printable_new(facts->path);
		if (facts->problem)
			finding_print(VERDICT_FAILED, "symbols", "%s: %s", path, facts->problem);
		else
			g_ptr_array_add(paths[image_names_detail(&search)], (void *)facts->path);
	}
	add_files(VERDICT_OK, with_lines, "functions, lines and inlined frames");
	add_files(
		VERDICT_LIMITED, with_functions,
		"functions, but no lines.\nBuild with -g, or give debug files with --symbols DIR.");
	add_files(VERDICT_LIMITED, stripped,
		  "stripped, so only exported functions have names.\n"
		  "Install the -dbgsym or -debuginfo packages, set DEBUGINFOD_URLS, or give "
		  "--symbols DIR.");
}

static void print_unreadable(const struct runtime_file *file, const char *problem)
{
	g_autofree char *path = printable_new(image_facts(file->image)->path);
	finding_print(VERDICT_LIMITED, file->reader->title,
		      "stacks are native ones: profd cannot read %s, since %s.\n%s", path, problem,
		      runtime_file_cure(file));
}

static void judge_interpreter(const struct runtime_file *file,
			      const struct collector_type *collector)
{
	const struct managed_reader *reader = file->reader;
	g_autofree char *path = printable_new(image_facts(file->image)->path);
	g_autofree char *version = reader->spell_version(file->instance.version);
	if (collector == &bpf_collector_type)
		finding_print(VERDICT_OK, reader->title,
			      "%s in %s can be read, and bpf gives its functions in every sample",
			      version, path);
	else
		finding_print(VERDICT_LIMITED, reader->title,
			      "%s in %s can be read, but %s.\n"
			      "Run with sudo or through the service, or allow stops with "
			      "--collector ptrace.",
			      version, path,
			      collector ? "perf gives its functions only for waiting threads"
					: "auto has no collector");
}

/* Its layout lies in the process, and not in the file alone. */
static void judge_engine(struct engine *engine, const struct collector_type *collector)
{
	const struct managed_reader *reader = engine->file->reader;
	g_autofree char *path = printable_new(image_facts(engine->file->image)->path);
	if (engine_is_refused(engine)) {
		finding_print(VERDICT_LIMITED, reader->title,
			      "its functions are missing: " ENGINE_REFUSAL);
		return;
	}
	struct engine_instance instance;
	const char *problem = "it is still starting";
	if (engine_access_find_layout(engine->access, &instance, &problem) != LAYOUT_FOUND) {
		print_unreadable(engine->file, problem ?: "it is still starting");
		return;
	}
	g_autofree char *version = reader->spell_version((uint16_t)instance.version);
	finding_print(collector ? VERDICT_OK : VERDICT_LIMITED, reader->title,
		      "%s in %s can be read, %s", version, path,
		      collector ? "and needs no flag" : "but auto has no collector");
}

static void judge_runtimes(struct process_table *table, struct process *process,
			   const GPtrArray *images, const struct collector_type *collector)
{
	struct managed_store *store = managed_store_new(runtime_detect);
	struct engine_store *engines = engine_store_new(table, store, NULL);
	for (guint i = 0; i < images->len; i++) {
		struct runtime_file *file = managed_store_file(store, images->pdata[i]);
		if (file && file->problem)
			print_unreadable(file, file->problem);
		else if (file && !file->reader->engine)
			judge_interpreter(file, collector);
		else if (file)
			engine_store_add(engines, process, file);
	}
	if (process->engine)
		judge_engine(process->engine, collector);
	engine_store_free(engines);
	managed_store_free(store);
}

void doctor_check_files(pid_t pid, const char *const *symbol_folders,
			const struct collector_type *collector)
{
	struct scope scope = options_for(&pid).scope;
	g_autoptr(image_store) store = image_store_new(symbol_folders);
	g_autoptr(process_table) table = process_table_new(&scope, store);
	process_table_read_scope(table);
	struct process *process = process_table_find(table, pid);
	if (!process)
		return;
	g_autoptr(GPtrArray) images = list_images(process);
	judge_images(images);
	judge_runtimes(table, process, images, collector);
}
