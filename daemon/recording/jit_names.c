/* Keeps the frames that still lack a name, by process. */
#include "daemon/recording/jit_names.h"

struct unnamed_frame {
	uint64_t address;
	/* As struct jit_code has them. */
	uint64_t sample_time;
	bool is_before_rundown;
	uint32_t id;
};

struct waiting {
	/* The process's version when these were last looked for. */
	uint64_t version;
	/* The second have a sample's time, and are looked for only once. */
	GArray *frames, *timed;
};

struct jit_names {
	struct jit_store *store;
	struct stream_writer *stream;
	/* Of the stream's mappings by layer, and of struct waiting by process number. */
	GHashTable *mappings, *waiting;
};

static void waiting_free(void *data)
{
	struct waiting *waiting = data;
	g_array_unref(waiting->frames);
	g_array_unref(waiting->timed);
	g_free(waiting);
}

struct jit_names *jit_names_new(struct jit_store *store, struct stream_writer *stream)
{
	struct jit_names *names = g_new(struct jit_names, 1);
	*names = (struct jit_names){ store, stream, g_hash_table_new(NULL, NULL),
				     g_hash_table_new_full(NULL, NULL, NULL, waiting_free) };
	return names;
}

void jit_names_free(struct jit_names *names)
{
	g_hash_table_unref(names->mappings);
	g_hash_table_unref(names->waiting);
	g_free(names);
}

uint32_t jit_names_mapping(struct jit_names *names, const struct frame *frame)
{
	const struct jit_code *code = jit_store_code(names->store, frame->code);
	if (!code)
		return 0;
	void *layer = GUINT_TO_POINTER(code->layer);
	uint32_t mapping = GPOINTER_TO_UINT(g_hash_table_lookup(names->mappings, layer));
	if (!mapping) {
		mapping = stream_define_mapping(names->stream,
						&(struct stream_mapping){ .path = "[jit]" });
		g_hash_table_insert(names->mappings, layer, GUINT_TO_POINTER(mapping));
	}
	return mapping;
}

static void write_name(struct jit_names *names, uint32_t frame_id, const struct jit_code *code,
		       uint64_t address)
{
	struct jit_line sources[DEEPEST_JIT_INLINING];
	struct stream_line lines[DEEPEST_JIT_INLINING];
	size_t count = jit_code_sources(code, address, sources);
	for (size_t i = 0; i < count; i++)
		lines[i] = (struct stream_line){ .function = sources[i].function,
						 .file = sources[i].file,
						 .line = sources[i].line };
	stream_name_frame(names->stream, frame_id, PROFD__V1__NAME_SOURCE__NAME_SOURCE_RUNTIME,
			  lines, count);
}

static void wait_for_name(struct jit_names *names, uint32_t process, struct unnamed_frame frame)
{
	struct waiting *waiting = g_hash_table_lookup(names->waiting, GUINT_TO_POINTER(process));
	if (!waiting) {
		waiting = g_new(struct waiting, 1);
		waiting->frames = g_array_new(FALSE, FALSE, sizeof(frame));
		waiting->timed = g_array_new(FALSE, FALSE, sizeof(frame));
		g_hash_table_insert(names->waiting, GUINT_TO_POINTER(process), waiting);
	}
	waiting->version = 0;
	g_array_append_val(frame.sample_time ? waiting->timed : waiting->frames, frame);
	stream_name_frame(names->stream, frame.id, PROFD__V1__NAME_SOURCE__NAME_SOURCE_NONE,
			  &(struct stream_line){ .function = UNNAMED_JIT_CODE }, 1);
}

bool jit_names_add(struct jit_names *names, uint32_t frame_id, const struct frame *frame)
{
	const struct jit_code *code = jit_store_code(names->store, frame->code);
	if (code && code->name)
		write_name(names, frame_id, code, jit_code_address_of(code, frame));
	else if (code)
		wait_for_name(names, code->process,
			      (struct unnamed_frame){ frame->offset, code->sample_time,
						      code->is_before_rundown, frame_id });
	return code != NULL;
}

static void name_timed(struct jit_names *names, const struct jit_process *jit, GArray *frames)
{
	for (guint i = frames->len; i-- > 0;) {
		struct unnamed_frame frame = g_array_index(frames, struct unnamed_frame, i);
		const char *name;
		if (!jit_process_recall(jit, frame.address, frame.sample_time, &name))
			continue;
		if (name)
			stream_name_frame(names->stream, frame.id,
					  PROFD__V1__NAME_SOURCE__NAME_SOURCE_RUNTIME,
					  &(struct stream_line){ .function = name }, 1);
		g_array_remove_index_fast(frames, i);
	}
}

static void name_waiting(struct jit_names *names, struct jit_process *jit, struct waiting *waiting)
{
	name_timed(names, jit, waiting->timed);
	if (waiting->version == jit->version || jit->is_behind)
		return;
	waiting->version = jit->version;
	for (guint i = waiting->frames->len; i-- > 0;) {
		struct unnamed_frame frame =
			g_array_index(waiting->frames, struct unnamed_frame, i);
		const struct jit_code *code = jit_process_find_named(jit, frame.address);
		if (!code)
			continue;
		/* Nothing tells whether another dynamic method lay there when the sample was taken.
		 */
		if (!(frame.is_before_rundown && code->can_be_freed))
			write_name(names, frame.id, code, frame.address);
		g_array_remove_index_fast(waiting->frames, i);
	}
}

void jit_names_catch_up(struct jit_names *names)
{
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
	g_hash_table_remove_all(names->mappings);
	g_hash_table_remove_all(names->waiting);
}
