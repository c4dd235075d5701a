/* Owns each process's compiled code, and keeps it until no stack can still be on its way. */
#include "stacks/runtimes/jit/store.h"

#include "base/clock.h"

/* Time accounting holds stacks back for about a second. */
#define GRACE (4 * SECOND)
#define TICK_INTERVAL (250 * MILLISECOND)

static void on_forgotten(void *data, struct process *process)
{
	struct jit_process *jit = process->jit;
	if (!jit)
		return;
	/* Java writes its map as it exits. */
	if (jit->unnamed_frames)
		jit_process_read_all(jit);
	code_files_close_found(&jit->files);
	jit->end_time = clock_now();
}

struct jit_store *jit_store_new(struct process_table *table, struct notes *notes)
{
	struct jit_store *store = g_new(struct jit_store, 1);
	*store = (struct jit_store){
		.table = table,
		.notes = notes,
		.watcher = { .forgotten = on_forgotten },
		.processes =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)jit_process_free),
		.codes = g_hash_table_new(NULL, NULL),
	};
	process_table_watch(table, &store->watcher);
	return store;
}

void jit_store_free(struct jit_store *store)
{
	process_table_unwatch(store->table, &store->watcher);
	g_hash_table_unref(store->processes);
	g_queue_clear_full(&store->retired, (GDestroyNotify)jit_code_free);
	g_hash_table_unref(store->codes);
	g_free(store);
}

uint32_t jit_store_new_number(struct jit_store *store)
{
	return ++store->last_number ?: ++store->last_number;
}

struct jit_process *jit_store_open(struct jit_store *store, struct process *process)
{
	if (process->jit)
		return process->jit;
	struct jit_process *jit = jit_process_new(store, process);
	jit->number = jit_store_new_number(store);
	g_hash_table_insert(store->processes, GUINT_TO_POINTER(jit->number), jit);
	if (process_table_find(store->table, process->pid) != process)
		jit->end_time = clock_now();
	return process->jit = jit;
}

const struct jit_code *jit_store_code(const struct jit_store *store, uint32_t id)
{
	return g_hash_table_lookup(store->codes, GUINT_TO_POINTER(id));
}

struct jit_process *jit_store_process(const struct jit_store *store, uint32_t number)
{
	return g_hash_table_lookup(store->processes, GUINT_TO_POINTER(number));
}

void jit_store_register(struct jit_store *store, const struct jit_process *jit,
			struct jit_code *code)
{
	code->id = jit_store_new_number(store);
	code->process = jit->number;
	g_hash_table_insert(store->codes, GUINT_TO_POINTER(code->id), code);
}

void jit_store_retire(struct jit_store *store, struct jit_code *code)
{
	if (!code->id) {
		jit_code_free(code);
		return;
	}
	code->time = clock_now();
	g_queue_push_tail(&store->retired, code);
}

void jit_store_tick(struct jit_store *store, uint64_t now)
{
	if (now - store->tick_time < TICK_INTERVAL)
		return;
	store->tick_time = now;
	GHashTableIter each;
	g_hash_table_iter_init(&each, store->processes);
	for (struct jit_process *jit; g_hash_table_iter_next(&each, NULL, (void **)&jit);) {
		if (jit->end_time && jit->end_time + GRACE < now)
			g_hash_table_iter_remove(&each);
		else if (!jit->end_time && (jit->unnamed_frames || jit->is_behind))
			jit_process_catch_up(jit, now);
	}
	for (struct jit_code *code;
	     (code = g_queue_peek_head(&store->retired)) && code->time + GRACE < now;) {
		g_hash_table_remove(store->codes, GUINT_TO_POINTER(code->id));
		jit_code_free(g_queue_pop_head(&store->retired));
	}
}

void jit_store_finish(struct jit_store *store)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, store->processes);
	for (struct jit_process *jit; g_hash_table_iter_next(&each, NULL, (void **)&jit);)
		if (!jit->end_time && jit->unnamed_frames)
			jit_process_read_all(jit);
}
