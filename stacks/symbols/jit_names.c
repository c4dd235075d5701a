/* Keeps the frames that still lack a name, by process. */
#include "stacks/symbols/jit_names.h"

#include "base/clock.h"
#include "stacks/runtimes/jit/code_print.h"
#include "stacks/runtimes/jit/store.h"

#define SHORTEST_CHECK_INTERVAL (100 * MILLISECOND)
/* Checking the prints may take this part of the time, however many frames wait. */
#define PAUSE_FOR_EACH_CHECK 200
#define NOTED UINT32_MAX

struct unnamed_frame {
	uint64_t address;
	/* As struct jit_code has them. */
	uint64_t sample_time;
	bool is_before_rundown;
	uint32_t id;
	/* Its first sample was not later than this. */
	uint64_t time;
	/* Unless 0, the id of the code that has named it, whose lines it waits for. */
	uint32_t code;
	/* Unless NULL, the instructions that lay there at its first sample. */
	struct code_print *print;
};

struct waiting {
	/* The process's version when these were last looked for. */
	uint64_t version;
	/* The second have a sample's time, and are looked for only once. */
	GArray *frames, *timed;
	/* When their prints are next checked, and the version at the last chance to. */
	uint64_t check_time, checked_version;
	/* Some frames will never get a name, so later ones must not be the same frames. */
	bool needs_layer;
};

struct jit_names {
	struct jit_store *store;
	struct name_receiver receiver;
	/* Of struct waiting, by process number. */
	GHashTable *waiting;
	/* By process and signature, the token of the method that has named frames; or NOTED. */
	GHashTable *tokens;
	/* The ids of code that an agent has named, whose tokens come later. */
	GHashTable *tokenless;
};

static void unnamed_frame_clear(void *data)
{
	g_free(((struct unnamed_frame *)data)->print);
}

static void waiting_free(void *data)
{
	struct waiting *waiting = data;
	g_array_unref(waiting->frames);
	g_array_unref(waiting->timed);
	g_free(waiting);
}

struct jit_names *jit_names_new(struct jit_store *store, struct name_receiver receiver)
{
	struct jit_names *names = g_new(struct jit_names, 1);
	*names = (struct jit_names){ store, receiver,
				     g_hash_table_new_full(NULL, NULL, NULL, waiting_free),
				     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
				     g_hash_table_new(NULL, NULL) };
	return names;
}

void jit_names_free(struct jit_names *names)
{
	g_hash_table_unref(names->waiting);
	g_hash_table_unref(names->tokens);
	g_hash_table_unref(names->tokenless);
	g_free(names);
}

/* .NET's signatures lack the outer types of parameters, and the number of type parameters. */
static void note_shared_signature(struct jit_names *names, const struct jit_code *code)
{
	char *key = g_strdup_printf("%u %s", code->process, code->signature);
	uint32_t last = GPOINTER_TO_UINT(g_hash_table_lookup(names->tokens, key));
	bool is_shared = last && last != code->token;
	g_hash_table_insert(names->tokens, key, GUINT_TO_POINTER(is_shared ? NOTED : code->token));
	if (!is_shared || last == NOTED)
		return;
	g_autofree char *note = g_strdup_printf("the row of %s is a sum of several methods: the "
						"runtime spells them alike.\n"
						"Tell them apart by their callers.",
						code->signature);
	names->receiver.take_note(names->receiver.data, note);
}

static void deliver(struct jit_names *names, uint32_t frame_id, const struct jit_code *code,
		    uint64_t address)
{
	struct source_line lines[DEEPEST_JIT_INLINING];
	struct name_answer answer = {
		.frame_id = frame_id,
		.source = code->name && !code->is_interpreter ? NAME_FROM_RUNTIME : NAME_MADE_UP,
		.count = jit_code_sources(code, address, lines),
		.lines = lines,
		.is_managed = code->name != NULL,
		.method_offset = code->name ? address - code->start : 0,
	};
	names->receiver.take_name(names->receiver.data, &answer);
	if (code->token && code->signature)
		note_shared_signature(names, code);
	else if (code->method && code->signature && code->id)
		g_hash_table_add(names->tokenless, GUINT_TO_POINTER(code->id));
}

static struct waiting *waiting_of(struct jit_names *names, uint32_t process)
{
	struct waiting *waiting = g_hash_table_lookup(names->waiting, GUINT_TO_POINTER(process));
	if (waiting)
		return waiting;
	waiting = g_new0(struct waiting, 1);
	waiting->frames = g_array_new(FALSE, FALSE, sizeof(struct unnamed_frame));
	waiting->timed = g_array_new(FALSE, FALSE, sizeof(struct unnamed_frame));
	g_array_set_clear_func(waiting->frames, unnamed_frame_clear);
	g_hash_table_insert(names->waiting, GUINT_TO_POINTER(process), waiting);
	return waiting;
}

static void wait_for_name(struct jit_names *names, struct jit_process *jit, uint32_t frame_id,
			  const struct jit_code *code, uint64_t address)
{
	struct unnamed_frame frame = { .address = address,
				       .sample_time = code->sample_time,
				       .is_before_rundown = code->is_before_rundown,
				       .id = frame_id,
				       .time = jit->now,
				       .code = code->name && !code->is_stale ? code->id : 0 };
	if (jit->dialect.snapshot_command && !frame.sample_time)
		frame.print = code_print_take_around(jit->target, address);
	struct waiting *waiting = waiting_of(names, code->process);
	waiting->version = 0;
	g_array_append_val(frame.sample_time ? waiting->timed : waiting->frames, frame);
}

bool jit_names_add(struct jit_names *names, uint32_t frame_id, const struct frame *frame)
{
	const struct jit_code *code = jit_store_code(names->store, frame->code);
	if (!code)
		return false;
	uint64_t address = frame->offset - (frame->image ? code->bias : 0);
	deliver(names, frame_id, code, address);
	struct jit_process *jit = jit_store_process(names->store, code->process);
	if (jit && (!code->name || code->is_stale || jit_process_awaits_lines(jit, code)))
		wait_for_name(names, jit, frame_id, code, address);
	return true;
}

static void name_timed(struct jit_names *names, const struct jit_process *jit, GArray *frames)
{
	for (guint i = frames->len; i-- > 0;) {
		struct unnamed_frame frame = g_array_index(frames, struct unnamed_frame, i);
		const struct jit_code *code;
		if (!jit_process_recall(jit, frame.address, frame.sample_time, &code))
			continue;
		if (code)
			deliver(names, frame.id, code, frame.address);
		g_array_remove_index_fast(frames, i);
	}
}

/* A later snapshot would give these frames the names of the code that has replaced theirs. */
static void drop_overwritten(struct jit_process *jit, struct waiting *waiting)
{
	uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
	for (guint i = waiting->frames->len; i-- > 0;) {
		const struct unnamed_frame *frame =
			&g_array_index(waiting->frames, struct unnamed_frame, i);
		if (frame->print && code_print_differs(frame->print, jit->target, frame->address)) {
			g_array_remove_index_fast(waiting->frames, i);
			waiting->needs_layer = true;
		}
	}
	uint64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
	waiting->check_time =
		clock_now() + MAX(SHORTEST_CHECK_INTERVAL, PAUSE_FOR_EACH_CHECK * used);
}

/* Whether other code may have lain at @frame's address when it was sampled. */
static bool may_be_older(const struct jit_process *jit, const struct unnamed_frame *frame,
			 const struct jit_code *code)
{
	/* A snapshot's times tell nothing; there the prints do. */
	return (frame->is_before_rundown && code->can_be_freed) ||
	       (code->is_successor && code->time > frame->time && !jit->files.has_snapshot);
}

/* Returns whether @frame has nothing more to wait for. */
static bool settle(struct jit_names *names, struct jit_process *jit, struct waiting *waiting,
		   struct unnamed_frame *frame)
{
	if (frame->code) {
		const struct jit_code *code = jit_store_code(names->store, frame->code);
		if (code && code->lines)
			deliver(names, frame->id, code, frame->address);
		return !code || code->lines;
	}
	const struct jit_code *code = jit_process_find(jit, frame->address);
	if (!code || !code->name || code->is_stale)
		return false;
	if (may_be_older(jit, frame, code)) {
		waiting->needs_layer = true;
		return true;
	}
	frame->code = jit_process_find_named(jit, frame->address)->id;
	deliver(names, frame->id, code, frame->address);
	return !jit_process_awaits_lines(jit, code);
}

static void renew_layer(struct jit_process *jit, struct waiting *waiting)
{
	if (waiting->needs_layer)
		jit_process_start_layer(jit);
	waiting->needs_layer = false;
}

static void name_waiting(struct jit_names *names, struct jit_process *jit, struct waiting *waiting)
{
	name_timed(names, jit, waiting->timed);
	bool has_news = jit->version != waiting->checked_version;
	waiting->checked_version = jit->version;
	if (jit->dialect.snapshot_command && (has_news || clock_now() > waiting->check_time))
		drop_overwritten(jit, waiting);
	if (waiting->version == jit->version || jit->is_behind)
		return;
	waiting->version = jit->version;
	if (has_news)
		renew_layer(jit, waiting);
	for (guint i = waiting->frames->len; i-- > 0;)
		if (settle(names, jit, waiting,
			   &g_array_index(waiting->frames, struct unnamed_frame, i)))
			g_array_remove_index_fast(waiting->frames, i);
	if (has_news)
		renew_layer(jit, waiting);
}

static gboolean take_late_token(void *id, void *value, void *data)
{
	struct jit_names *names = data;
	const struct jit_code *code = jit_store_code(names->store, GPOINTER_TO_UINT(id));
	if (code && code->token && code->signature)
		note_shared_signature(names, code);
	return !code || code->token;
}

void jit_names_catch_up(struct jit_names *names)
{
	g_hash_table_foreach_remove(names->tokenless, take_late_token, names);
	GHashTableIter each;
	g_hash_table_iter_init(&each, names->waiting);
	for (void *number, *waiting; g_hash_table_iter_next(&each, &number, &waiting);) {
		struct jit_process *jit = jit_store_process(names->store, GPOINTER_TO_UINT(number));
		if (jit)
			name_waiting(names, jit, waiting);
		else
			g_hash_table_iter_remove(&each);
	}
}

void jit_names_reset(struct jit_names *names)
{
	g_hash_table_remove_all(names->waiting);
	g_hash_table_remove_all(names->tokens);
	g_hash_table_remove_all(names->tokenless);
}

bool jit_names_await_snapshot(const struct jit_names *names)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, names->waiting);
	for (void *number; g_hash_table_iter_next(&each, &number, NULL);) {
		const struct jit_process *jit =
			jit_store_process(names->store, GPOINTER_TO_UINT(number));
		if (jit && jit->dialect.snapshot_command && !jit->files.has_snapshot)
			return true;
	}
	return false;
}
