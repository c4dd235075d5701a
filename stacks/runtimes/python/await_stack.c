/* Generated code comes and goes at the same addresses, so a code object is read for each frame,
 * until it has outlived a round or many frames. From then on it is read once in each. */
#include "stacks/runtimes/python/await_stack.h"

#include "stacks/runtimes/python/walk.h"

#define LASTING_READINGS 16

struct known_code {
	uint64_t identity, round;
	/* What the cursor had for it. */
	uint64_t copies;
	/* How often it has been read with that identity. */
	unsigned readings;
	bool has_lasted;
};

struct await_namer {
	struct task_scene *scene;
	const struct managed_reader *reader;
	struct managed_source source;
	/* Of struct known_code, by address. */
	GHashTable *codes;
	uint64_t round;
	GArray *frames;
	struct managed_walk walk;
};

struct await_namer *await_namer_new(struct task_scene *scene, const struct python_objects *objects)
{
	struct await_namer *namer = g_new0(struct await_namer, 1);
	namer->scene = scene;
	namer->reader = scene->process->runtime_file->reader;
	namer->source.memory = objects->live;
	namer->codes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	namer->frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
	namer->walk.instance = objects->instance;
	namer->walk.user_salt = (uint64_t)g_random_int() << 32 | g_random_int();
	namer->walk.process_salt = namer->walk.user_salt;
	return namer;
}

void await_namer_free(struct await_namer *namer)
{
	g_hash_table_unref(namer->codes);
	g_array_unref(namer->frames);
	g_free(namer);
}

static gboolean is_from_before(void *address, void *code, void *round)
{
	return ((struct known_code *)code)->round < *(uint64_t *)round;
}

void await_namer_begin_round(struct await_namer *namer)
{
	g_hash_table_foreach_remove(namer->codes, is_from_before, &namer->round);
	namer->round++;
}

static const struct known_code *read_code(struct await_namer *namer, uint64_t address)
{
	struct known_code *known = g_hash_table_lookup(namer->codes, GSIZE_TO_POINTER(address));
	if (known && known->round == namer->round && known->has_lasted &&
	    managed_store_find(namer->scene->managed, known->identity))
		return known;
	struct managed_walk *walk = &namer->walk;
	struct python_cursor *cursor = python_cursor(walk);
	cursor->walk_salt = identity_mix(cursor->walk_salt, 1);
	walk->code.address = 0;
	if (!python_read_code(walk, &namer->source, address))
		return NULL;
	const struct code_part *lines = &walk->code.parts[CODE_LINES];
	managed_store_add(namer->scene->managed, namer->reader, walk,
			  lines->is_hashed ? lines->size : 0, namer->source.memory);
	if (!known) {
		known = g_new0(struct known_code, 1);
		g_hash_table_insert(namer->codes, GSIZE_TO_POINTER(address), known);
	}
	bool is_same = known->identity == cursor->last_identity;
	unsigned readings = is_same ? known->readings + 1 : 1;
	*known = (struct known_code){ cursor->last_identity, namer->round, cursor->copies, readings,
				      is_same && (known->round < namer->round ||
						  readings >= LASTING_READINGS) };
	return known;
}

/* In bytes of bytecode, as python_take_code() has it. */
static int32_t position_of(const struct python_layout *layout, uint64_t instruction,
			   uint64_t bytecode)
{
	return (int32_t)(layout->frame_owner ? instruction - bytecode
					     : instruction << (layout->state_cframe != 0));
}

static bool add_frame(struct await_namer *namer, const struct await_chain *chain,
		      const struct await_frame *from)
{
	uint64_t address = from->code & ~(uint64_t)CODE_TAG;
	const struct known_code *code = read_code(namer, address);
	struct managed_function *function =
		code ? managed_store_find(namer->scene->managed, code->identity) : NULL;
	if (!function)
		return false;
	const struct python_layout *layout = chain->objects->layout;
	uint64_t bytecode = from->copy ? python_word(namer->source.memory,
						     code->copies + (1 + (uint64_t)from->copy) * 8)
				       : address + layout->code_size;
	struct frame frame =
		managed_function_frame(function, position_of(layout, from->instruction, bytecode));
	g_array_append_val(namer->frames, frame);
	return true;
}

struct stack *await_namer_build(struct await_namer *namer, const struct await_chain *chain,
				enum chain_end end)
{
	const struct await_frame *frames = (const void *)chain->frames->data;
	guint count = chain->frames->len, kept = MIN(count, namer->scene->max_depth);
	g_array_set_size(namer->frames, 0);
	bool is_named = end != CHAIN_BROKEN && count;
	for (guint i = count; is_named && i > count - kept; i--)
		is_named = add_frame(namer, chain, &frames[i - 1]);
	/* It lacks its inner end. */
	if (!is_named || end == CHAIN_TOO_DEEP) {
		struct frame marker = managed_function_frame(
			managed_store_marker(namer->scene->managed, namer->reader, MARKER_MISSING),
			0);
		g_array_set_size(namer->frames, is_named ? kept : 0);
		g_array_prepend_val(namer->frames, marker);
	}
	return stack_hold_functions(
		stack_new((struct frame *)namer->frames->data, namer->frames->len,
			  is_named && kept < count ? WALK_TOO_DEEP : WALK_REACHED_ROOT));
}

const char *await_reason(const struct stack *stack, const struct await_chain *chain)
{
	const char *reason = NULL;
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct source_line *name = &stack->frames[i].function->name;
		if (!name->file || !strstr(name->file, "/asyncio/") ||
		    strstr(name->file, "-packages/"))
			break;
		/* `async with lock` is better known as Lock.acquire. */
		reason = reason && g_str_has_suffix(name->function, "__") ? reason : name->function;
	}
	if (reason || !*chain->waiter_type)
		return reason;
	return g_str_equal(chain->waiter_type, "_GatheringFuture") ? "gather" : chain->waiter_type;
}
