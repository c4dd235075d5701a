/* Keeps a process's map in step with its files, and joins frames to the code in it. */
#include "stacks/runtimes/jit/process.h"

#include "base/clock.h"
#include "stacks/runtimes/jit/code_print.h"
#include "stacks/runtimes/jit/store.h"
#include "stacks/runtimes/jit/target_code.h"
#include "stacks/target/image/image.h"

#define SEARCH_INTERVAL (50 * MILLISECOND)
/* What one drain reads of a file: some tens of milliseconds' work. */
#define READING_BUDGET ((size_t)4 << 20)
#define PAUSE_WHILE_BEHIND (20 * MILLISECOND)
#define LONGEST_LAST_READING (5 * SECOND)
#define LONGEST_DELAY_OF_NAMES (2 * SECOND)
#define PRINT_CHECK_INTERVAL (100 * MILLISECOND)

static void on_entered(void *data, struct jit_code *code)
{
	struct jit_process *jit = data;
	code->stamp = jit->process->space.stamp;
	jit->version++;
	if (jit->files.has_snapshot && code->edition && !code->is_stale)
		code->print = code_print_take(jit->target, code->start, code->size);
}

void jit_process_start_layer(struct jit_process *jit)
{
	jit->layer = jit_store_new_number(jit->store);
	if (jit->stand_in)
		jit_store_retire(jit->store, g_steal_pointer(&jit->stand_in));
}

/* See is_overwritten(): it cannot tell equal instructions apart, nor read closed memory. */
static void tell_of_late_end(struct jit_process *jit, const struct jit_code *code)
{
	if (!code->last_use || jit->has_told_late_end || !jit->files.history ||
	    !code_history_has_ended(jit->files.history, code, code->last_use))
		return;
	jit->has_told_late_end = true;
	notes_add(jit->store->notes,
		  "names of dynamic methods in pid %d are uncertain: one was replaced unseen, and "
		  "its successor had its name for up to 0.2 s.\nGo by their callers.",
		  jit->process->pid);
}

static void on_left(void *data, struct jit_code *code)
{
	struct jit_process *jit = data;
	tell_of_late_end(jit, code);
	if (code->is_uploaded)
		address_space_move_stamp(&jit->process->space, jit->now);
	if (code->id && code->layer == jit->layer)
		jit_process_start_layer(jit);
	jit_store_retire(jit->store, code);
}

struct jit_process *jit_process_new(struct jit_store *store, struct process *process)
{
	struct jit_process *jit = g_new0(struct jit_process, 1);
	jit->store = store;
	jit->process = process_ref(process);
	jit->target = target_code_new(process);
	jit->map = code_map_new(&(struct code_map_owner){ on_entered, on_left, jit });
	code_files_init(&jit->files, store, process, jit->map);
	jit_process_start_layer(jit);
	return jit;
}

void jit_process_free(struct jit_process *jit)
{
	code_files_clear(&jit->files);
	if (jit->events)
		jit->free_events(jit->events);
	code_map_free(jit->map);
	if (jit->stand_in)
		jit_store_retire(jit->store, jit->stand_in);
	if (jit->own_code)
		jit_store_retire(jit->store, jit->own_code);
	target_code_free(jit->target);
	g_clear_pointer(&jit->searches, g_hash_table_unref);
	g_clear_pointer(&jit->precompiled, code_map_free);
	jit->process->jit = NULL;
	process_unref(jit->process);
	g_free(jit);
}

static void tell_of_budget(struct jit_process *jit)
{
	if (!code_map_dropped(jit->map) || jit->has_told_budget)
		return;
	jit->has_told_budget = true;
	notes_add(jit->store->notes,
		  "pid %d lists more than %zu MiB of names for its code, so newer code has none.\n"
		  "Restart the process, so that it lists only what it uses.",
		  jit->process->pid, CODE_MAP_BUDGET >> 20);
}

static void read_files(struct jit_process *jit)
{
	jit->read_time = clock_now();
	if (!jit->ignores_files && jit->read_time - jit->search_time > SEARCH_INTERVAL) {
		jit->search_time = jit->read_time;
		code_files_search(&jit->files, jit->dialect.snapshot_command);
	}
	jit->files.has_news = false;
	jit->is_behind = !code_files_read(&jit->files, READING_BUDGET);
	/* An entry that is only repeated may be what a frame waits for. */
	jit->version += jit->files.has_news;
	if (jit->is_behind)
		jit->read_time = clock_now() + PAUSE_WHILE_BEHIND;
	tell_of_budget(jit);
}

/* The mapping of a method's assembly is known only once the timeline has passed its @time. */
static void add_entry_points(struct jit_process *jit, uint64_t time)
{
	GQueue *waiting = jit->files.loads ? &jit->files.loads->reading.entry_points : NULL;
	for (struct jit_code *code; waiting && (code = g_queue_peek_head(waiting));) {
		uint64_t offset;
		int fd = target_code_file(jit->target, code->start, &offset);
		if (fd < 0 && code->time > time)
			return;
		g_queue_pop_head(waiting);
		uint32_t lead = 0;
		code->size = fd < 0 ? 0 : jit->files.find_function(fd, offset, &lead);
		if (code->size && !lead && !code_map_newest(jit->map, code->start))
			code_map_add(jit->map, code);
		else
			jit_code_free(code);
	}
}

void jit_process_catch_up(struct jit_process *jit, uint64_t time)
{
	jit->now = time == UINT64_MAX ? clock_now() : time;
	if (jit->now > jit->read_time && !jit->end_time)
		read_files(jit);
	add_entry_points(jit, jit->now);
	code_map_advance(jit->map, jit->now);
}

void jit_process_read_all(struct jit_process *jit)
{
	uint64_t deadline = clock_now() + LONGEST_LAST_READING;
	jit->search_time = 0;
	do
		read_files(jit);
	while (jit->is_behind && clock_now() < deadline);
	add_entry_points(jit, jit->now);
	code_map_advance(jit->map, UINT64_MAX);
}

void jit_process_give_traces(struct jit_process *jit, struct code_traces traces)
{
	/* Some earlier frames will stay unnamed, so later ones must not be the same frames. */
	jit_process_start_layer(jit);
	code_files_give_traces(&jit->files, traces);
	jit_process_read_all(jit);
}

/* A fork lists none of the code that it began with. Either process may have changed that since, so
 * the parent's name counts only where both have the same instructions. */
static void inherit(struct jit_process *jit, uint64_t address)
{
	struct process *parent = process_table_find(jit->store->table, jit->process->parent_pid);
	if (!parent || parent == jit->process ||
	    !address_space_find(&parent->space, (struct process_address){ address }))
		return;
	struct jit_process *theirs = jit_store_open(jit->store, parent);
	jit_process_catch_up(theirs, jit->now);
	const struct jit_code *original =
		theirs->is_behind ? NULL : code_map_find(theirs->map, address);
	if (!original || !original->name || original->size > LARGEST_FOLLOWED_FUNCTION)
		return;
	g_autofree uint8_t *bytes = g_malloc(2 * (size_t)original->size);
	if (!target_code_read(jit->target, original->start, bytes, original->size) ||
	    !target_code_read(theirs->target, original->start, bytes + original->size,
			      original->size) ||
	    memcmp(bytes, bytes + original->size, original->size) != 0)
		return;
	struct jit_code *code = jit_code_new(original->start, original->size, 0);
	jit_code_copy_name(code, original);
	code_map_add(jit->map, code);
}

static void mark_as_stale(char **name)
{
	g_autofree char *plain = *name;
	*name = plain ? g_strconcat(plain, STALE_NAME_MARK, NULL) : NULL;
}

struct jit_code *jit_process_find(struct jit_process *jit, uint64_t address)
{
	struct jit_code *code = jit->is_behind ? NULL : code_map_find(jit->map, address);
	if (code && code_files_have_dropped(&jit->files, code))
		return NULL;
	if (code && code->name && !code->is_tidied) {
		if (jit->dialect.tidy)
			jit->dialect.tidy(code);
		if (code->is_stale && !code->is_interpreter) {
			mark_as_stale(&code->name);
			mark_as_stale(&code->signature);
		}
		code->is_tidied = true;
	}
	return code;
}

struct jit_code *jit_process_find_named(struct jit_process *jit, uint64_t address)
{
	struct jit_code *code = jit_process_find(jit, address);
	if (!code || !code->name)
		return NULL;
	if (!code->id) {
		code->layer = jit->layer;
		jit_store_register(jit->store, jit, code);
	}
	return code;
}

static struct jit_code *stand_in(struct jit_process *jit)
{
	if (!jit->stand_in) {
		jit->stand_in = g_new0(struct jit_code, 1);
		jit->stand_in->layer = jit->layer;
		jit->stand_in->is_before_rundown = !jit->files.rundown;
		jit_store_register(jit->store, jit, jit->stand_in);
	}
	jit->unnamed_frames++;
	return jit->stand_in;
}

/* A snapshot's entry holds only until other code takes its place. */
static void drop_if_overwritten(struct jit_process *jit, uint64_t address)
{
	struct jit_code *code = code_map_find(jit->map, address);
	if (!code || !code->print || jit->now < code->check_time)
		return;
	code->check_time = clock_now() + PRINT_CHECK_INTERVAL;
	if (code_print_differs(code->print, jit->target, address))
		code_map_remove(jit->map, code->start, jit_code_end(code));
}

/* .NET tells late of a dynamic method that has taken another's place. It patches neither. */
static bool is_overwritten(struct jit_process *jit, struct jit_code *code)
{
	if (code->can_be_freed && code->bytes && !code->is_overwritten &&
	    jit->now >= code->check_time) {
		code->check_time = clock_now();
		g_autofree uint8_t *bytes = g_malloc(code->size);
		code->is_overwritten =
			target_code_read(jit->target, code->start, bytes, code->size) &&
			memcmp(bytes, code->bytes, code->size) != 0;
	}
	return code->is_overwritten;
}

static bool is_unsettled(struct jit_process *jit, uint64_t address)
{
	if (!jit->files.loads || jit->is_behind)
		return false;
	const struct mapping *mapping =
		address_space_find(&jit->process->space, (struct process_address){ address });
	struct jit_code *code = code_map_find(jit->map, address);
	/* Instructions that were first read after the replacement are the successor's already. */
	if (code && code->can_be_freed && !code->first_use)
		code->first_use = jit->now;
	if (code_history_is_unsettled(jit->files.history, address, code,
				      mapping ? mapping->file.time : 0, jit->now) ||
	    (code && is_overwritten(jit, code)))
		return true;
	if (code && code->can_be_freed)
		code->last_use = jit->now;
	return false;
}

static uint32_t timed_stand_in(struct jit_process *jit)
{
	jit->unnamed_frames++;
	const struct jit_code *last = jit_store_code(jit->store, jit->timed_stand_in);
	if (last && last->sample_time == jit->now)
		return last->id;
	struct jit_code *code = g_new(struct jit_code, 1);
	*code = (struct jit_code){ .layer = jit_store_new_number(jit->store),
				   .sample_time = jit->now };
	jit_store_register(jit->store, jit, code);
	jit->timed_stand_in = code->id;
	jit_store_retire(jit->store, code);
	return jit->timed_stand_in;
}

bool jit_process_recall(const struct jit_process *jit, uint64_t address, uint64_t time,
			const struct jit_code **code)
{
	if (!jit->has_given_all_names && !code_history_has_passed(jit->files.history, time) &&
	    jit->read_time < time + LONGEST_DELAY_OF_NAMES)
		return false;
	*code = code_history_find(jit->files.history, address, time);
	/* The history lacks old code, which still holds unless the map has heard of its end. */
	const struct jit_code *present = code_map_find(jit->map, address);
	if (!*code && present && present->name && present->time <= time &&
	    !code_history_has_ended(jit->files.history, present, time))
		*code = present;
	return true;
}

static bool awaits_names_in_files(const struct jit_process *jit)
{
	return jit->dialect.find_precompiled && jit->store->asks_runtimes &&
	       !jit->has_refused_names;
}

/* A perf map does not say when its code took other code's place. A snapshot's is checked. */
static void tell_of_early_start(struct jit_process *jit, const struct jit_code *code)
{
	if (!code->is_successor || jit->now >= code->latest_time || jit->has_told_early_start ||
	    jit->files.has_snapshot || jit->files.jitdump)
		return;
	jit->has_told_early_start = true;
	notes_add(jit->store->notes,
		  "some names of pid %d are uncertain: its perf map has no times, so replaced code "
		  "may have its successor's name for its last %.2f s.\n"
		  "Have the runtime write a jitdump.",
		  jit->process->pid,
		  (double)(code->latest_time - MAX(code->time, jit->store->start_time)) / SECOND);
}

void jit_process_locate(struct jit_process *jit, uint64_t address, struct frame *frame)
{
	if (jit->files.has_snapshot)
		drop_if_overwritten(jit, address);
	if (frame->kind == FRAME_JIT && !jit->is_behind && !code_map_find(jit->map, address))
		inherit(jit, address);
	if (frame->kind == FRAME_JIT && is_unsettled(jit, address)) {
		frame->code = timed_stand_in(jit);
		return;
	}
	struct jit_code *code = jit_process_find_named(jit, address);
	/* Runtimes also run code out of files that are not ELF. */
	if ((code || awaits_names_in_files(jit)) && frame->image &&
	    image_facts(frame->image)->problem)
		*frame = (struct frame){ .kind = FRAME_JIT, .offset = address };
	jit->unnamed_frames += code && (code->is_stale || jit_process_awaits_lines(jit, code));
	if (code)
		tell_of_early_start(jit, code);
	if (code && frame->image)
		code->bias = frame->offset - address;
	if (!code && frame->kind == FRAME_JIT)
		code = stand_in(jit);
	frame->code = code ? code->id : 0;
}

void jit_process_claim_frame(struct jit_process *jit, const char *name, struct frame *frame)
{
	if (!jit->stand_in || frame->code != jit->stand_in->id)
		return;
	if (!jit->own_code) {
		jit->own_code = g_new0(struct jit_code, 1);
		jit->own_code->layer = jit_store_new_number(jit->store);
		jit_code_set_name(jit->own_code, name, strlen(name));
		jit_store_register(jit->store, jit, jit->own_code);
	}
	jit->unnamed_frames--;
	frame->code = jit->own_code->id;
	frame->offset = 0;
}

bool jit_process_has_source(const struct jit_process *jit)
{
	return jit->events || jit->files.perf_map || jit->files.jitdump || jit->files.rundown;
}

bool jit_process_awaits_lines(const struct jit_process *jit, const struct jit_code *code)
{
	return jit->files.jitdump && code->edition && !code->lines;
}
