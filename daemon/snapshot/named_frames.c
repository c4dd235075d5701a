/* Interns frames, keeps the namer's answers with them, and tells namesakes apart. */
#include "daemon/snapshot/named_frames.h"

#include "analysis/profile/distinct_names.h"
#include "analysis/profile/order.h"
#include "stacks/symbols/demangler.h"

struct named_frames {
	struct namer *namer;
	struct notes *notes;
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
	const struct named_frame *a = left, *b = right;
	return frame_equal(&a->frame, &b->frame);
}

static void frame_free(void *data)
{
	g_free(((struct named_frame *)data)->lines);
	g_free(((struct named_frame *)data)->names);
	g_free(data);
}

static void keep_text(struct named_frames *frames, const char **text)
{
	if (*text)
		*text = g_string_chunk_insert_const(frames->texts, *text);
}

static void take_name(void *data, const struct name_answer *answer)
{
	struct named_frames *frames = data;
	struct named_frame *named = frames->all->pdata[answer->frame_id];
	named->has_real_name = answer->is_managed || answer->source >= NAME_FROM_SYMBOL_TABLE;
	named->is_managed = answer->is_managed;
	named->method_offset = answer->method_offset;
	named->line_count = answer->count;
	g_clear_pointer(&named->names, g_free);
	g_free(named->lines);
	named->lines = g_memdup2(answer->lines, answer->count * sizeof(*answer->lines));
	for (struct source_line *line = named->lines; line < named->lines + answer->count; line++) {
		keep_text(frames, &line->function);
		keep_text(frames, &line->file);
		keep_text(frames, &line->signature);
		keep_text(frames, &line->local_file);
	}
}

static void take_note(void *frames, const char *text)
{
	notes_add(((struct named_frames *)frames)->notes, "%s", text);
}

struct named_frames *named_frames_new(const struct naming_options *options,
				      const struct stack_context *context)
{
	struct named_frames *frames = g_new(struct named_frames, 1);
	*frames = (struct named_frames){
		.namer = namer_new(options, context->jit,
				   (struct name_receiver){ take_name, take_note, frames }),
		.notes = context->notes,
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

const struct named_frame *named_frames_add(struct named_frames *frames, const struct frame *frame,
					   const char *runtime)
{
	struct named_frame wanted = { .frame = *frame, .runtime = runtime };
	struct named_frame *named = g_hash_table_lookup(frames->known, &wanted);
	if (named)
		return named;
	named = g_memdup2(&wanted, sizeof(wanted));
	g_ptr_array_add(frames->all, named);
	g_hash_table_add(frames->known, named);
	namer_ask(frames->namer, frames->all->len - 1, frame);
	return named;
}

struct named_line {
	uintptr_t image;
	const struct source_line *line;
	const char **name;
};

static int compare_functions(const void *left, const void *right)
{
	const struct named_line *a = left, *b = right;
	return COMPARE(a->image, b->image) ?: strcmp(a->line->function, b->line->function);
}

static void name_run(const struct named_line *run, size_t count, GStringChunk *texts)
{
	g_autofree struct namesake *members = g_new(struct namesake, count);
	for (size_t i = 0; i < count; i++)
		members[i] =
			(struct namesake){ run[i].line->signature, run[i].line->local_file ?: "",
					   run[i].line->folded_count,
					   run[i].line->maybe_folded_count, .build = "" };
	distinct_names_give(run->line->function, members, count);
	for (size_t i = 0; i < count; i++) {
		*run[i].name = g_string_chunk_insert_const(texts, members[i].name);
		g_free(members[i].name);
	}
}

/* As a profile does with its own. */
static void tell_namesakes_apart(const GPtrArray *frames, GStringChunk *texts)
{
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct named_line));
	for (guint i = 0; i < frames->len; i++) {
		struct named_frame *named = frames->pdata[i];
		named->names = g_renew(const char *, named->names, named->line_count);
		for (uint32_t level = 0; level < named->line_count; level++) {
			struct named_line line = { (uintptr_t)named->frame.image,
						   &named->lines[level], &named->names[level] };
			*line.name = line.line->function;
			/* An interpreted frame always has its file and line beside it. */
			if (line.line->signature && named->frame.kind != FRAME_INTERPRETED)
				g_array_append_val(list, line);
		}
	}
	g_array_sort(list, compare_functions);
	const struct named_line *all = (struct named_line *)list->data;
	for (size_t start = 0, end; start < list->len; start = end) {
		for (end = start + 1;
		     end < list->len && !compare_functions(&all[start], &all[end]);)
			end++;
		name_run(&all[start], end - start, texts);
	}
}

bool named_frames_name(struct named_frames *frames, int64_t timeout_us)
{
	bool is_done = namer_deliver(frames->namer, timeout_us);
	if (timeout_us)
		tell_namesakes_apart(frames->all, frames->texts);
	return is_done;
}
