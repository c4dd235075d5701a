/* Gives each process its runtime's dialect, and runs the runtimes' clients. */
#include "stacks/runtimes/watch.h"

#include "stacks/runtimes/engine/store.h"

struct runtime_watch {
	struct jit_store *store;
	runtime_set prepared;
	/* For each row of the table, its open client or NULL. */
	void *clients[8 * sizeof(runtime_set)];
};

void runtime_watch_meet(struct runtime_watch *watch, struct process *process, uint64_t time)
{
	struct jit_process *jit = jit_store_open(watch->store, process);
	const struct runtime *runtime = jit->is_met ? NULL : runtime_of_process(process);
	jit->is_met = true;
	if (runtime)
		jit->dialect = runtime->dialect;
	/* A snapshot may be stale, and names nothing that an engine's reader does not. */
	if (jit->dialect.snapshot_command && process->engine && engine_is_ready(process->engine)) {
		jit->dialect.snapshot_command = NULL;
		jit->ignores_files = true;
	}
	jit_process_catch_up(jit, time);
	if (runtime && runtime->meet)
		runtime->meet(jit);
}

struct runtime_watch *runtime_watch_new(struct jit_store *store)
{
	struct runtime_watch *watch = g_new(struct runtime_watch, 1);
	*watch = (struct runtime_watch){ .store = store };
	return watch;
}

void runtime_watch_expect(struct runtime_watch *watch, runtime_set prepared)
{
	watch->prepared = prepared;
}

gboolean runtime_watch_open(struct runtime_watch *watch, const struct scope *scope,
			    bool wants_events, GError **error)
{
	watch->store->asks_runtimes = true;
	for (int i = 0; runtimes[i]; i++) {
		const struct runtime_client *client = runtimes[i]->client;
		bool is_expected = scope->starts_at_exec && watch->prepared >> i & 1;
		if (client &&
		    !(watch->clients[i] = client->open(scope, is_expected, wants_events, error)))
			return FALSE;
	}
	return TRUE;
}

void runtime_watch_start(struct runtime_watch *watch)
{
	for (int i = 0; runtimes[i]; i++)
		if (watch->clients[i])
			runtimes[i]->client->start(watch->clients[i], watch->store);
}

static void close_clients(struct runtime_watch *watch)
{
	for (int i = 0; runtimes[i]; i++)
		if (watch->clients[i])
			runtimes[i]->client->free(g_steal_pointer(&watch->clients[i]));
}

void runtime_watch_finish(struct runtime_watch *watch)
{
	for (int i = 0; runtimes[i]; i++)
		if (watch->clients[i])
			runtimes[i]->client->finish(watch->clients[i]);
	jit_store_finish(watch->store);
	close_clients(watch);
}

void runtime_watch_free(struct runtime_watch *watch)
{
	close_clients(watch);
	g_free(watch);
}
