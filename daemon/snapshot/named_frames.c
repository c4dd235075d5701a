/* Interns frames, and keeps the namer's answers with them. */
#include "daemon/snapshot/named_frames.h"

#include "daemon/snapshot/namesakes.h"
#include "stacks/symbols/frame_resolver.h"

struct named_frames {
	struct namer *namer;
	const struct jit_store *jit;
	/* Copies of what runtimes have said. */
	GStringChunk *texts;
	/* Of struct named_frame: by the number under which the namer was asked, and as a set. */
	GPtrArray *all;
	GHashTable *known;
};

static guint hash_frame(const void *data)
{
	const struct frame *frame = &((const struct named_frame *)data)->frame;
	return g_int64_hash(&frame->offset) ^ g_direct_hash(frame->image);
}

static gboolean is_same_frame(const void *left, const void *right)
{
	const struct frame *a = &((const struct named_frame *)left)->frame;
	const struct frame *b = &((const struct named_frame *)right)->frame;
	return a->offset == b->offset && a->image == b->image && a->kind == b->kind &&
	       a->code == b->code;
}

static void frame_free(void *data)
{
	g_free(((struct named_frame *)data)->lines);
	g_free(((struct named_frame *)data)->names);
	g_free(data);
}

struct named_frames *named_frames_new(const struct naming_options *options,
				      const struct jit_store *jit)
{
	struct named_frames *frames = g_new(struct named_frames, 1);
	*frames = (struct named_frames){
		.namer = namer_new(options),
		.jit = jit,
		.texts = g_string_chunk_new(MAX_NAME_LENGTH),
		.all = g_ptr_array_new_with_free_func(frame_free),
		.known = g_hash_table_new(hash_frame, is_same_frame),
	};
	return frames;
}

void named_frames_free(struct named_frames *frames)
{
	namer_free(frames->namer);
	g_string_chunk_free(frames->texts);
	g_hash_table_unref(frames->known);
	g_ptr_array_unref(frames->all);
	g_free(frames);
}

static const char *keep_text(struct named_frames *frames, const char *text)
{
	return text ? g_string_chunk_insert_const(frames->texts, text) : NULL;
}

static void name_managed(struct named_frames *frames, struct named_frame *named,
			 const struct jit_code *code)
{
	struct jit_line sources[DEEPEST_JIT_INLINING];
	uint64_t address = jit_code_address_of(code, &named->frame);
	named->has_real_name = named->is_managed = true;
	named->method_offset = address - code->start;
	named->line_count = jit_code_sources(code, address, sources);
	named->lines = g_new(struct source_line, named->line_count);
	for (uint32_t i = 0; i < named->line_count; i++)
		named->lines[i] = (struct source_line){ keep_text(frames, sources[i].function),
							keep_text(frames, sources[i].file),
							.line = sources[i].line };
	struct source_line *own = &named->lines[named->line_count - 1];
	own->signature = keep_text(frames, code->signature);
	own->local_file = code->is_local_to_file ? keep_text(frames, code->file) : NULL;
}

const struct named_frame *named_frames_add(struct named_frames *frames, const struct frame *frame)
{
	struct named_frame wanted = { .frame = *frame };
	struct named_frame *named = g_hash_table_lookup(frames->known, &wanted);
	if (named)
		return named;
	named = g_memdup2(&wanted, sizeof(wanted));
	const struct jit_code *code = jit_store_code(frames->jit, frame->code);
	if (code && code->name)
		name_managed(frames, named, code);
	else
		namer_ask(frames->namer, frames->all->len, frame);
	g_ptr_array_add(frames->all, named);
	g_hash_table_add(frames->known, named);
	return named;
}

struct taking {
	struct named_frames *frames;
	GPtrArray *notes;
};

static void take_answers(const struct answers *answers, void *data)
{
	const struct taking *taking = data;
	const struct source_line *lines = (struct source_line *)answers->lines->data;
	for (guint i = 0; i < answers->answers->len; i++) {
		const struct answer *answer = &g_array_index(answers->answers, struct answer, i);
		struct named_frame *named = taking->frames->all->pdata[answer->frame_id];
		g_free(named->lines);
		named->lines = g_memdup2(lines, answer->count * sizeof(*lines));
		named->line_count = answer->count;
		named->has_real_name = answer->source >= NAME_FROM_SYMBOL_TABLE;
		lines += answer->count;
	}
	for (guint i = 0; i < answers->notes->len; i++)
		g_ptr_array_add(taking->notes, g_strdup(answers->notes->pdata[i]));
}

bool named_frames_name(struct named_frames *frames, int64_t timeout_us, GPtrArray *notes)
{
	struct taking taking = { frames, notes };
	namer_exchange_with(frames->namer, take_answers, &taking);
	bool is_done = namer_wait(frames->namer, timeout_us);
	namer_exchange_with(frames->namer, take_answers, &taking);
	if (timeout_us)
		namesakes_tell_apart(frames->all, frames->texts);
	return is_done;
}
