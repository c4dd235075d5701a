/* Mono keeps a counter for each statement of each compiled method. Those that were never compiled
 * are found in the tables of the images that have symbols. */
#include "agent/mono/coverage.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <mono/metadata/assembly.h>
#include <mono/metadata/class.h>
#include <mono/metadata/mono-debug.h>
#include <mono/metadata/tokentype.h>

#include "agent/mono/method_filter.h"
#include "agent/mono/names.h"
#include "agent/mono/pile.h"

/* The line of code that a compiler hides from debuggers. */
#define HIDDEN_LINE 0xfeefee

/* Mono exports this, but its headers leave it out. NULL for all but a generic instance. */
MonoGenericContext *mono_method_get_context(MonoMethod *method);

struct statement {
	char *file;
	uint32_t il_offset, line, count;
};

/* Of a generic method. No table lists it, and it may end with the domain that compiled it. */
struct instance {
	MonoMethod *method;
	MonoDomain *domain;
};

struct method_filter coverage_filter;
static _Atomic bool has_found_lines;

/* Of struct instance. They repeat. Nothing that could wait for a collection runs under the lock. */
static struct pile instances;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Of struct statement: those of the method in hand. */
static THREAD_LOCAL struct pile statements;

static void keep_instance(struct instance instance)
{
	pthread_mutex_lock(&lock);
	struct instance *added = pile_add(&instances, sizeof(*added));
	if (added)
		*added = instance;
	pthread_mutex_unlock(&lock);
}

static mono_bool choose(MonoProfiler *profiler, MonoMethod *method)
{
	if (!method_filter_admits(&coverage_filter, method))
		return false;
	if (mono_method_get_context(method))
		keep_instance((struct instance){ method, mono_domain_get() });
	return true;
}

static void on_statement(MonoProfiler *profiler, const MonoProfilerCoverageData *data)
{
	if (!data->file_name || !*data->file_name || !data->line || data->line == HIDDEN_LINE)
		return;
	char *file = strdup(data->file_name);
	struct statement *statement = file ? pile_add(&statements, sizeof(*statement)) : NULL;
	if (statement)
		*statement = (struct statement){ file, data->il_offset, data->line, data->counter };
	else
		free(file);
}

static int compare_lines(const struct statement *a, const struct statement *b)
{
	return strcmp(a->file, b->file) ?: (a->line > b->line) - (a->line < b->line);
}

static int compare_statements(const void *left, const void *right)
{
	const struct statement *a = left, *b = right;
	return compare_lines(a, b) ?: (a->count > b->count) - (a->count < b->count);
}

/* The count of its first line will not do, since a loop may share that. */
static void raise_entries(MonoMethod *method, const struct statement *each, size_t count)
{
	const struct statement *first = each;
	for (size_t i = 1; i < count; i++)
		if (each[i].il_offset < first->il_offset)
			first = &each[i];
	PROFD_RAISE(coverage_count, name_method(method), first->file, 0, first->count);
}

/* A line counts as often as its busiest statement. */
static void raise_method(MonoMethod *method)
{
	statements.count = 0;
	mono_profiler_get_coverage_data(module_handle, method, on_statement);
	struct statement *each = statements.elements;
	if (!statements.count)
		return;
	has_found_lines = true;
	raise_entries(method, each, statements.count);
	qsort(each, statements.count, sizeof(*each), compare_statements);
	for (size_t i = 0; i < statements.count; i++) {
		if (i + 1 == statements.count || compare_lines(&each[i], &each[i + 1]))
			PROFD_RAISE(coverage_count, name_method(method), each[i].file, each[i].line,
				    each[i].count);
		free(each[i].file);
	}
}

static void raise_assembly(void *assembly, void *unused)
{
	MonoImage *image = mono_assembly_get_image(assembly);
	if (!image || mono_image_is_dynamic(image) || !mono_debug_get_handle(image))
		return;
	int count = mono_image_get_table_rows(image, MONO_TABLE_METHOD);
	for (int row = 1; row <= count; row++) {
		MonoMethod *method = mono_get_method(image, MONO_TOKEN_METHOD_DEF | row, NULL);
		if (method && mono_debug_lookup_method(method) &&
		    method_filter_admits(&coverage_filter, method))
			raise_method(method);
	}
}

static int compare_instances(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct instance));
}

static void raise_instances(const MonoDomain *ending)
{
	pthread_mutex_lock(&lock);
	struct pile taken = instances;
	instances = (struct pile){ 0 };
	pthread_mutex_unlock(&lock);

	struct instance *each = taken.elements;
	if (!each)
		return;
	qsort(each, taken.count, sizeof(*each), compare_instances);
	for (size_t i = 0; i < taken.count; i++) {
		if (i && !compare_instances(&each[i], &each[i - 1]))
			continue;
		raise_method(each[i].method);
		if (each[i].domain != ending)
			keep_instance(each[i]);
	}
	pile_clear(&taken);
}

void coverage_raise(const MonoDomain *ending)
{
	if (!coverage_filter.event)
		return;
	mono_assembly_foreach(raise_assembly, NULL);
	raise_instances(ending);
	pile_clear(&statements);
}

void coverage_start(void)
{
	if (coverage_filter.event)
		return;
	coverage_filter.event = mono_profiler_enable_coverage() ? PROFD_ID_coverage_count : 0;
	mono_profiler_set_coverage_filter_callback(module_handle, choose);
}

void coverage_finish(void)
{
	method_filter_explain_silence(&coverage_filter);
	if (coverage_filter.has_matched && !has_found_lines)
		PROFD_RAISE(
			event_unavailable, PROFD_ID_coverage_count,
			"the chosen methods have no symbols.\nCompile with -debug, and keep the "
			".pdb or .mdb file beside its assembly.");
}
