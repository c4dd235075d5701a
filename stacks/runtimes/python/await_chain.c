/* A coroutine that awaits has the awaited object on top of its stack of values, as cr_await has it
 * in CPython's genobject.c. A task's own coroutine is executing for as long as any part of it is.
 */
#include "stacks/runtimes/python/await_chain.h"

#include "stacks/target/scattered_read.h"

#define WORD sizeof(uint64_t)
#define DEEPEST_CHAIN 4096
#define REFERENCE_TAG 3
/* Before 3.11. From then on, the RESUME that follows has an argument of at least 2. */
#define YIELD_FROM 72
#define RESUME_AFTER_YIELD_FROM 2
/* Words of a future, behind its header. A future that is done has given its callbacks away. */
#define FUTURE_FIRST_CALLBACK 1
#define FUTURE_MORE_CALLBACKS 3
/* Words that lie so close are confirmed in one piece. */
#define PIECE_SIZE 256

enum frame_state { FRAME_FINISHED, FRAME_EXECUTING, FRAME_CREATED, FRAME_YIELDED, FRAME_DELEGATES };

/* The bytes from @address to the end of their word. */
static uint64_t watch(struct await_chain *chain, uint64_t address)
{
	struct cached_page *page = page_cache_find(chain->cache, address);
	if (!page)
		return 0;
	struct watched_word word = { page, address - address % WORD,
				     cached_page_word(page, address) };
	g_array_append_val(chain->words, word);
	return word.value >> address % WORD * 8;
}

static const struct object_type *watch_type(struct await_chain *chain, uint64_t object)
{
	return python_type_at(chain->objects,
			      object ? watch(chain, object + chain->objects->layout->object_type)
				     : 0);
}

static uint64_t watch_attribute(struct await_chain *chain, uint64_t object, const char *name)
{
	uint64_t slot = python_attribute_slot(chain->objects, &chain->cache->memory, object, name);
	return slot ? watch(chain, slot) : 0;
}

static enum frame_state watch_state(struct await_chain *chain, uint64_t generator, uint64_t *frame)
{
	const struct python_objects *objects = chain->objects;
	const struct python_task_layout *more = &objects->more;
	*frame = generator + more->generator_frame;
	if (objects->minor < 11 && !(*frame = watch(chain, *frame)))
		return FRAME_FINISHED;
	int8_t state = (int8_t)watch(chain, (objects->minor == 10 ? *frame : generator) +
						    more->generator_state);
	if (objects->minor == 9)
		return state ? FRAME_EXECUTING : FRAME_YIELDED;
	int8_t created = (int8_t)more->state_created, executing = (int8_t)more->state_executing;
	if (state < created || state >= executing)
		return state == executing ? FRAME_EXECUTING : FRAME_FINISHED;
	return state == created	      ? FRAME_CREATED
	       : state == created + 1 ? FRAME_YIELDED
				      : FRAME_DELEGATES;
}

/* Before 3.13 only the next instruction tells `yield from` from `yield`. Bytecode stays as it is.
 */
static bool delegates(struct await_chain *chain, const struct await_frame *frame)
{
	const struct python_objects *objects = chain->objects;
	struct target_memory *memory = &chain->cache->memory;
	if (objects->minor >= 11)
		return objects->minor < 13 &&
		       (uint8_t)(python_word(memory, frame->instruction + 2) >> 8) >=
			       RESUME_AFTER_YIELD_FROM;
	int64_t last = (int64_t)(int32_t)frame->instruction * (objects->minor == 10 ? 2 : 1);
	uint64_t bytecode = python_word(memory, frame->code + objects->more.code_bytecode);
	return last >= 0 && (uint8_t)python_word(memory, bytecode + objects->layout->bytes_data +
								 last + 2) == YIELD_FROM;
}

static uint64_t watch_awaited(struct await_chain *chain, uint64_t frame)
{
	const struct python_objects *objects = chain->objects;
	uint64_t top = watch(chain, frame + objects->more.frame_stack_top);
	if (objects->minor == 10)
		top = watch(chain, frame + objects->more.frame_stack) + (uint32_t)top * WORD;
	else if (objects->minor >= 11 && objects->minor < 14)
		top = frame + objects->layout->frame_size + (uint32_t)top * WORD;
	/* From 3.15 an index lies on top of it. */
	return watch(chain, top - (objects->minor >= 15 ? 2 : 1) * WORD) & ~(uint64_t)REFERENCE_TAG;
}

/* Adds its frame, and leaves in @object what it awaits, or 0. */
static enum chain_end follow_generator(struct await_chain *chain, enum object_kind kind,
				       uint64_t *object)
{
	const struct python_layout *layout = chain->objects->layout;
	uint64_t address;
	enum frame_state state = watch_state(chain, *object, &address);
	if (state <= FRAME_EXECUTING)
		return chain->frames->len	  ? CHAIN_BROKEN
		       : state == FRAME_EXECUTING ? CHAIN_RUNNING
						  : CHAIN_NO_TASK;
	struct await_frame frame = {
		watch(chain, address + layout->frame_code),
		watch(chain, address + layout->frame_instruction),
		layout->frame_copy ? (uint32_t)watch(chain, address + layout->frame_copy) : 0,
	};
	g_array_append_val(chain->frames, frame);
	if (chain->objects->minor == 9 && (int32_t)frame.instruction < 0)
		state = FRAME_CREATED;
	bool awaits =
		state == FRAME_DELEGATES ||
		(state == FRAME_YIELDED && (kind == OBJECT_COROUTINE || delegates(chain, &frame)));
	*object = awaits ? watch_awaited(chain, address) : 0;
	return awaits && !*object ? CHAIN_BROKEN : CHAIN_WHOLE;
}

/* Sets @has_foreign_end where the last object has no frame, such as a future's iterator. */
static enum chain_end follow_awaits(struct await_chain *chain, uint64_t object,
				    bool *has_foreign_end)
{
	uint64_t mark = 0;
	for (uint32_t steps = 1; object; steps++) {
		/* A chain that loops comes back to a mark that moves at each power of two. */
		if (object == mark || steps > DEEPEST_CHAIN)
			return object == mark ? CHAIN_BROKEN : CHAIN_TOO_DEEP;
		mark = steps & (steps - 1) ? mark : object;
		const struct object_type *type = watch_type(chain, object);
		if (type->kind == OBJECT_RELAY) {
			object = watch(chain, object + chain->objects->layout->object_size);
		} else if (type->kind == OBJECT_COROUTINE || type->kind == OBJECT_GENERATOR) {
			enum chain_end end = follow_generator(chain, type->kind, &object);
			if (end != CHAIN_WHOLE)
				return end;
		} else {
			*has_foreign_end = true;
			return *type->name ? CHAIN_WHOLE : CHAIN_BROKEN;
		}
	}
	return CHAIN_WHOLE;
}

static bool is_pending(struct await_chain *chain, uint64_t future, enum object_kind kind)
{
	uint64_t fields = future + chain->objects->layout->object_size;
	if (kind == OBJECT_FUTURE || kind == OBJECT_TASK)
		return watch(chain, fields + FUTURE_FIRST_CALLBACK * WORD) ||
		       watch(chain, fields + FUTURE_MORE_CALLBACKS * WORD);
	if (kind != OBJECT_PYTHON_FUTURE && kind != OBJECT_PYTHON_TASK)
		return kind != OBJECT_NONE;
	/* Until it is set, the class has it. */
	g_autofree char *state = python_text(chain->objects, &chain->cache->memory,
					     watch_attribute(chain, future, "_state"));
	return !state || g_str_equal(state, "PENDING");
}

static void follow_waiter(struct await_chain *chain, uint64_t waiter)
{
	const struct object_type *type = watch_type(chain, waiter);
	chain->waiter = waiter && is_pending(chain, waiter, type->kind) ? waiter : 0;
	chain->waiter_type = type->name;
	chain->waits_for_task = type->kind == OBJECT_TASK || type->kind == OBJECT_PYTHON_TASK;
}

enum chain_end await_chain_follow(struct await_chain *chain, uint64_t task)
{
	g_array_set_size(chain->words, 0);
	g_array_set_size(chain->frames, 0);
	const struct object_type *type = watch_type(chain, task);
	bool is_in_c = type->kind == OBJECT_TASK;
	if (!is_in_c && type->kind != OBJECT_PYTHON_TASK)
		return type->kind == OBJECT_UNKNOWN_TASK ? CHAIN_UNKNOWN_LAYOUT : CHAIN_NO_TASK;
	if (chain->own_loops &&
	    !g_hash_table_contains(
		    chain->own_loops,
		    GSIZE_TO_POINTER(
			    is_in_c ? watch(chain, task + chain->objects->layout->object_size)
				    : watch_attribute(chain, task, "_loop"))))
		return CHAIN_NO_TASK;
	uint64_t coroutine = is_in_c ? watch(chain, task + type->task_coroutine)
				     : watch_attribute(chain, task, "_coro");
	bool has_foreign_end = false;
	enum chain_end end =
		coroutine ? follow_awaits(chain, coroutine, &has_foreign_end) : CHAIN_NO_TASK;
	if (end <= CHAIN_RUNNING)
		return end;
	uint64_t waiter = is_in_c ? watch(chain, task + type->task_coroutine - WORD)
				  : watch_attribute(chain, task, "_fut_waiter");
	follow_waiter(chain, waiter);
	/* Just before a coroutine executes, and just after, other objects top its stack. A task has
	 * no future then. Nor has one that is done, which only this shows of a compiled coroutine.
	 */
	bool has_future = waiter && watch_type(chain, waiter)->kind != OBJECT_NONE;
	return end == CHAIN_WHOLE && has_foreign_end && !has_future ? CHAIN_RUNNING : end;
}

bool await_chain_confirm(const struct await_chain *chain)
{
	const struct watched_word *words = (const void *)chain->words->data;
	const guint count = chain->words->len;
	if (!count)
		return false;
	g_autofree struct memory_piece *pieces = g_new(struct memory_piece, 2 * (size_t)count);
	g_autofree guint *piece_of = g_new(guint, count);
	size_t used = 0, bytes = 0;
	for (guint i = 0; i < count; i++) {
		struct memory_piece *last = used ? &pieces[used - 1] : NULL;
		uint64_t address = words[i].address;
		if (!last || address - last->address >= PIECE_SIZE ||
		    address / SMALLEST_PAGE != last->address / SMALLEST_PAGE)
			*(last = &pieces[used++]) = (struct memory_piece){ .address = address };
		size_t size = MAX(last->size, address + WORD - last->address);
		bytes += size - last->size;
		last->size = size;
		piece_of[i] = used - 1;
	}
	memcpy(pieces + used, pieces, used * sizeof(*pieces));
	g_autofree uint8_t *copies = g_malloc(2 * bytes);
	for (size_t i = 0, at = 0; i < 2 * used; at += pieces[i++].size)
		pieces[i].to = copies + at;
	scattered_read(chain->cache->process, pieces, 2 * used);

	for (size_t i = 0; i < 2 * (size_t)count; i++) {
		const struct watched_word *word = &words[i % count];
		const struct memory_piece *piece = &pieces[piece_of[i % count] + i / count * used];
		uint64_t value = 0;
		if (piece->is_read)
			memcpy(&value, (uint8_t *)piece->to + (word->address - piece->address),
			       WORD);
		if (value != word->value)
			return false;
	}
	return true;
}
