/* Interns frames, and keeps the namer's answers with them. */
#include "daemon/snapshot/places.h"

#include "daemon/snapshot/place_names.h"
#include "stacks/symbols/frame_resolver.h"

struct places {
	struct namer *namer;
	const struct jit_store *jit;
	/* Copies of what runtimes have said. */
	GStringChunk *texts;
	/* Of struct place: by the number under which the namer was asked, and as a set. */
	GPtrArray *all;
	GHashTable *known;
};

static guint hash_place(const void *data)
{
	const struct frame *frame = &((const struct place *)data)->frame;
	return g_int64_hash(&frame->offset) ^ g_direct_hash(frame->image);
}

static gboolean is_same_place(const void *left, const void *right)
{
	const struct frame *a = &((const struct place *)left)->frame;
	const struct frame *b = &((const struct place *)right)->frame;
	return a->offset == b->offset && a->image == b->image && a->kind == b->kind &&
	       a->code == b->code;
}

static void place_free(void *data)
{
	g_free(((struct place *)data)->lines);
	g_free(((struct place *)data)->names);
	g_free(data);
}

struct places *places_new(const struct naming_options *options, const struct jit_store *jit)
{
	struct places *places = g_new(struct places, 1);
	*places = (struct places){
		.namer = namer_new(options),
		.jit = jit,
		.texts = g_string_chunk_new(MAX_NAME_LENGTH),
		.all = g_ptr_array_new_with_free_func(place_free),
		.known = g_hash_table_new(hash_place, is_same_place),
	};
	return places;
}

void places_free(struct places *places)
{
	namer_free(places->namer);
	g_string_chunk_free(places->texts);
	g_hash_table_unref(places->known);
	g_ptr_array_unref(places->all);
	g_free(places);
}

static const char *keep_text(struct places *places, const char *text)
{
	return text ? g_string_chunk_insert_const(places->texts, text) : NULL;
}

static void name_managed(struct places *places, struct place *place, const struct jit_code *code)
{
	struct jit_line sources[DEEPEST_JIT_INLINING];
	uint64_t address = jit_code_address_of(code, &place->frame);
	place->has_real_name = place->is_managed = true;
	place->method_offset = address - code->start;
	place->line_count = jit_code_sources(code, address, sources);
	place->lines = g_new(struct stream_line, place->line_count);
	for (uint32_t i = 0; i < place->line_count; i++)
		place->lines[i] = (struct stream_line){ keep_text(places, sources[i].function),
							keep_text(places, sources[i].file),
							.line = sources[i].line };
	struct stream_line *own = &place->lines[place->line_count - 1];
	own->signature = keep_text(places, code->signature);
	own->local_file = code->is_local_to_file ? keep_text(places, code->file) : NULL;
}

const struct place *places_add(struct places *places, const struct frame *frame)
{
	struct place wanted = { .frame = *frame };
	struct place *place = g_hash_table_lookup(places->known, &wanted);
	if (place)
		return place;
	place = g_memdup2(&wanted, sizeof(wanted));
	const struct jit_code *code = jit_store_code(places->jit, frame->code);
	if (code && code->name)
		name_managed(places, place, code);
	else
		namer_ask(places->namer, places->all->len, frame);
	g_ptr_array_add(places->all, place);
	g_hash_table_add(places->known, place);
	return place;
}

struct taking {
	struct places *places;
	GPtrArray *notes;
};

static void take_answers(const struct answers *answers, void *data)
{
	const struct taking *taking = data;
	const struct stream_line *lines = (struct stream_line *)answers->lines->data;
	for (guint i = 0; i < answers->answers->len; i++) {
		const struct answer *answer = &g_array_index(answers->answers, struct answer, i);
		struct place *place = taking->places->all->pdata[answer->frame_id];
		g_free(place->lines);
		place->lines = g_memdup2(lines, answer->count * sizeof(*lines));
		place->line_count = answer->count;
		place->has_real_name =
			answer->source >= PROFD__V1__NAME_SOURCE__NAME_SOURCE_SYMBOL_TABLE;
		lines += answer->count;
	}
	for (guint i = 0; i < answers->notes->len; i++)
		g_ptr_array_add(taking->notes, g_strdup(answers->notes->pdata[i]));
}

bool places_name(struct places *places, int64_t timeout_us, GPtrArray *notes)
{
	struct taking taking = { places, notes };
	namer_exchange_with(places->namer, take_answers, &taking);
	bool is_done = namer_wait(places->namer, timeout_us);
	namer_exchange_with(places->namer, take_answers, &taking);
	if (timeout_us)
		place_names_give(places->all, places->texts);
	return is_done;
}
