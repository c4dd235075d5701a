/* The pprof format. Each location, function and string is converted when a sample first uses it. */
#include <string.h>

#include "analysis/import/pprof_measure.h"
#include "base/text/encodings.h"
#include "base/text/values.h"
#include "proto/stream_format.h"

#define MOST_COMMENTS 100
#define LONGEST_BUILD_ID 64
#define NO_NAMES "the profile has only addresses here.\nName them with --symbols DIR."

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Sample, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Location, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Function, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Mapping, message_free)

struct mapping {
	/* In the stream. The twin has no build id, and takes the frames that no address tells
	 * apart. */
	uint32_t id, twin;
	/* Turns an address into an offset in the file. */
	uint64_t shift;
	Profd__V1__FrameKind kind;
};

struct function {
	bool is_read;
	int64_t name, file, start_line;
};

/* The labels that name a sample's process and thread, as profd writes them. */
enum owner_label { OWNER_PID, OWNER_TID, OWNER_PROCESS, OWNER_THREAD, OWNER_LABEL_COUNT };

typedef struct pprof_reader {
	struct conversion *conversion;
	struct pprof_index index;
	struct pprof_choice choice;
	/* By position plus 1. Mapping 0 is that of the locations which have none. */
	struct mapping *mappings;
	struct function *functions;
	uint32_t *frames;
	/* The stream's strings, by the file's. */
	uint32_t *strings;
	uint32_t owner_keys[OWNER_LABEL_COUNT];
	/* These are numbered as the stream numbers them. */
	struct key_table processes, threads;
} pprof_reader;

static void pprof_reader_clear(struct pprof_reader *reader)
{
	pprof_index_clear(&reader->index);
	g_free(reader->mappings);
	g_free(reader->functions);
	g_free(reader->frames);
	g_free(reader->strings);
	key_table_clear(&reader->processes);
	key_table_clear(&reader->threads);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pprof_reader, pprof_reader_clear)

/* Charged to the limit on names, since many entries may share one long string. */
static char *take_text(struct pprof_reader *reader, int64_t id)
{
	char *text = pprof_index_text(&reader->index, id);
	reader->conversion->named_bytes += strlen(text);
	return text;
}

static uint32_t intern_string(struct pprof_reader *reader, int64_t id)
{
	bool is_held = (uint64_t)id < reader->index.entries[PPROF_STRINGS]->len;
	if (is_held && reader->strings[id])
		return reader->strings[id];
	g_autofree char *text = take_text(reader, id);
	return is_held ? reader->strings[id] =
				 stream_intern_string(reader->conversion->stream, text)
		       : 0;
}

/* pprof has no kinds of frame, but code without a file has a mapping that is named for it. */
static Profd__V1__FrameKind kind_of_mapping(const char *path)
{
	static const char *const runtimes[] = { "[python]", "[java]", "[javascript]", NULL };
	if (g_str_has_prefix(path, "[kernel"))
		return PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL;
	if (g_strv_contains(runtimes, path))
		return PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED;
	return g_str_equal(path, "[jit]") ? PROFD__V1__FRAME_KIND__FRAME_KIND_JIT
					  : PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE;
}

static const struct mapping *find_mapping(struct pprof_reader *reader, uint64_t id)
{
	uint32_t number = id ? pprof_index_find(&reader->index, PPROF_MAPPINGS, id) : 0;
	struct mapping *mapping = &reader->mappings[number];
	if (mapping->id)
		return mapping;
	static const Pprof__Mapping none = PPROF__MAPPING__INIT;
	g_autoptr(Pprof__Mapping) unpacked =
		number ? pprof_index_unpack(&reader->index, PPROF_MAPPINGS, number - 1) : NULL;
	const Pprof__Mapping *from = unpacked ?: &none;
	g_autofree char *path = take_text(reader, from->path);
	g_autofree char *build_id = take_text(reader, from->build_id);
	uint8_t bytes[LONGEST_BUILD_ID];
	/* With a problem, a mapping's frames have offsets in the file, and those are all that is
	 * known. */
	struct stream_mapping defined = { .path = path, .problem = NO_NAMES };
	mapping->twin = stream_define_mapping(reader->conversion->stream, &defined);
	defined.build_id = bytes;
	defined.build_id_size = parse_hexadecimal(build_id, bytes, sizeof(bytes));
	mapping->id = stream_define_mapping(reader->conversion->stream, &defined);
	mapping->shift = from->file_offset - from->start;
	mapping->kind = kind_of_mapping(path);
	return mapping;
}

static const struct function *find_function(struct pprof_reader *reader, uint64_t id)
{
	uint32_t number = pprof_index_find(&reader->index, PPROF_FUNCTIONS, id);
	struct function *function = &reader->functions[number];
	if (function->is_read || !number)
		return function;
	g_autoptr(Pprof__Function) from =
		pprof_index_unpack(&reader->index, PPROF_FUNCTIONS, number - 1);
	if (from)
		*function = (struct function){ true, from->name ?: from->system_name, from->file,
					       from->start_line };
	return function;
}

static uint32_t line_number(int64_t line)
{
	return line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}

/* 0 on a failure. */
static uint32_t define_frame(struct pprof_reader *reader, uint32_t number, GError **error)
{
	g_autoptr(Pprof__Location) location =
		pprof_index_unpack(&reader->index, PPROF_LOCATIONS, number - 1);
	if (!location)
		return 0;
	size_t count = MIN(location->n_lines, STREAM_MAX_INLINE_DEPTH + 1);
	g_autofree struct source_line *lines = g_new(struct source_line, count);
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < count; i++) {
		const struct function *function =
			find_function(reader, location->lines[i]->function);
		g_ptr_array_add(texts, pprof_index_text(&reader->index, function->name));
		g_ptr_array_add(texts, pprof_index_text(&reader->index, function->file));
		lines[i] = (struct source_line){ .function = texts->pdata[2 * i],
						 .file = texts->pdata[2 * i + 1],
						 .line = line_number(location->lines[i]->line),
						 .start_line = line_number(function->start_line) };
	}
	struct stream_writer *stream = reader->conversion->stream;
	if (count == 1 && g_str_equal(lines[0].function, "[truncated]"))
		return stream_intern_frame(stream, PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED, 0,
					   0, NULL);

	const struct mapping *mapping = find_mapping(reader, location->mapping);
	bool is_new = false;
	uint32_t frame = 0;
	if (location->address)
		frame = stream_intern_frame(stream, mapping->kind, mapping->id,
					    location->address + mapping->shift, &is_new);
	if (!is_new && (count || !frame))
		frame = stream_intern_frame(stream, mapping->kind, mapping->twin,
					    count ? number + 1 : 0, NULL);
	gboolean is_within =
		count ? conversion_name_frame(reader->conversion, frame, lines, count, error)
		      : conversion_check_size(reader->conversion, error);
	return is_within ? frame : 0;
}

static gboolean find_stack(struct pprof_reader *reader, const Pprof__Sample *from, uint32_t *stack,
			   GError **error)
{
	for (size_t i = MIN(from->n_locations, STREAM_MAX_STACK_DEPTH); i-- > 0;) {
		uint32_t number =
			pprof_index_find(&reader->index, PPROF_LOCATIONS, from->locations[i]);
		uint32_t *frame = &reader->frames[number];
		if (!number || !(*frame = *frame ?: define_frame(reader, number, error)))
			return FALSE;
		*stack = stream_intern_stack(reader->conversion->stream, *stack, *frame);
	}
	return TRUE;
}

static char *label_text(struct pprof_reader *reader, const Pprof__Label *label)
{
	if (!label)
		return g_strdup("");
	return label->text || (!label->number && !label->number_unit)
		       ? take_text(reader, label->text)
		       : g_strdup_printf("%" G_GINT64_FORMAT, label->number);
}

/* 0 for a label that is missing, or is no such id. */
static uint32_t label_id(struct pprof_reader *reader, const Pprof__Label *label)
{
	g_autofree char *text = label_text(reader, label);
	guint64 id = 0;
	g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &id, NULL);
	return (uint32_t)id;
}

static uint32_t label_value(struct pprof_reader *reader, const Pprof__Label *label)
{
	if (!label || label->text)
		return label ? intern_string(reader, label->text) : 0;
	g_autofree char *text = label_text(reader, label);
	return stream_intern_string(reader->conversion->stream, text);
}

static uint32_t find_thread(struct pprof_reader *reader, const Pprof__Label *const *owner)
{
	struct stream_writer *stream = reader->conversion->stream;
	uint32_t pid = label_id(reader, owner[OWNER_PID]), tid = label_id(reader, owner[OWNER_TID]);
	bool is_new;
	struct key key = { pid, label_value(reader, owner[OWNER_PROCESS]) };
	uint32_t process = key_table_intern(&reader->processes, key, &is_new);
	if (is_new) {
		g_autofree char *name = label_text(reader, owner[OWNER_PROCESS]);
		/* The count of execs tells processes of one pid apart, as where there are no pids.
		 */
		stream_define_process(stream, 0,
				      &(struct stream_process){
					      .pid = pid, .exec_count = process, .name = name });
	}
	key = (struct key){ (uint64_t)process << 32 | tid,
			    label_value(reader, owner[OWNER_THREAD]) };
	uint32_t thread = key_table_intern(&reader->threads, key, &is_new);
	if (is_new) {
		g_autofree char *name = label_text(reader, owner[OWNER_THREAD]);
		stream_define_thread(
			stream, 0,
			&(struct stream_thread){ .process = process, .tid = tid, .name = name });
	}
	return thread;
}

static void take_labels(struct pprof_reader *reader, const Pprof__Sample *from,
			struct stream_sample *sample)
{
	const Pprof__Label *owner[OWNER_LABEL_COUNT] = { 0 };
	uint32_t keys[STREAM_MAX_LABELS], values[STREAM_MAX_LABELS];
	size_t count = 0;
	for (size_t i = 0; i < from->n_labels; i++) {
		const Pprof__Label *label = from->labels[i];
		uint32_t key = intern_string(reader, label->key);
		size_t role = 0;
		while (role < OWNER_LABEL_COUNT && reader->owner_keys[role] != key)
			role++;
		if (role < OWNER_LABEL_COUNT && (role > OWNER_TID || label_id(reader, label))) {
			owner[role] = label;
		} else {
			keys[count] = key;
			values[count++] = label_value(reader, label);
		}
	}
	sample->thread = find_thread(reader, owner);
	sample->label_set =
		stream_intern_label_set(reader->conversion->stream, keys, values, count, 0);
}

static gboolean read_sample(struct pprof_reader *reader, const Pprof__Sample *from, GError **error)
{
	struct pprof_index *index = &reader->index;
	if (from->n_values != index->rest->n_measures)
		index->fault = "a sample has not one value for each sample type";
	if (from->n_labels > STREAM_MAX_LABELS)
		index->fault = "a sample passes the limit of 256 labels";
	if (index->fault)
		return FALSE;
	struct pprof_choice choice = reader->choice;
	int64_t value = from->values[choice.weight_index];
	int64_t count = choice.count_index >= 0 ? from->values[choice.count_index]
			: reader->conversion->measure->unit == UNIT_COUNT ? value
									  : value > 0;
	if (value < 0 || count < 0)
		return file_fail(G_FILE_ERROR_INVAL, error,
				 "%s has negative values, as a difference of two profiles has.\n"
				 "Give the two profiles themselves to `profd diff`.",
				 reader->conversion->name);
	if (!value && !count)
		return TRUE;
	struct amount amount = { .samples = MAX(count, 1) };
	if (!g_uint64_checked_mul(&amount.weight, value, choice.factor))
		amount.weight = UINT64_MAX;
	struct stream_sample sample = { 0 };
	take_labels(reader, from, &sample);
	return find_stack(reader, from, &sample.stack, error) &&
	       conversion_add(reader->conversion, sample, from->n_locations, amount, error);
}

static gboolean read_profile(struct pprof_reader *reader, GError **error)
{
	static const char *const owner_keys[] = { "pid", "tid", "process", "thread" };
	struct conversion *conversion = reader->conversion;
	struct pprof_index *index = &reader->index;
	if (!pprof_choose_measure(conversion, index, &reader->choice, error))
		return FALSE;
	reader->mappings = g_new0(struct mapping, index->entries[PPROF_MAPPINGS]->len + 1);
	reader->functions = g_new0(struct function, index->entries[PPROF_FUNCTIONS]->len + 1);
	reader->frames = g_new0(uint32_t, index->entries[PPROF_LOCATIONS]->len + 1);
	reader->strings = g_new0(uint32_t, index->entries[PPROF_STRINGS]->len);
	for (size_t i = 0; i < OWNER_LABEL_COUNT; i++)
		reader->owner_keys[i] = stream_intern_string(conversion->stream, owner_keys[i]);

	conversion->start_unix_time = MAX(index->rest->start_unix_time, 0);
	conversion->duration = MAX(index->rest->duration, 0);
	for (size_t i = 0; i < MIN(index->rest->n_comments, MOST_COMMENTS); i++) {
		g_autofree char *comment = take_text(reader, index->rest->comments[i]);
		stream_add_note(conversion->stream, comment);
	}
	for (guint i = 0; i < index->entries[PPROF_SAMPLES]->len; i++) {
		g_autoptr(Pprof__Sample) sample = pprof_index_unpack(index, PPROF_SAMPLES, i);
		if (!sample || !read_sample(reader, sample, error))
			return FALSE;
	}
	return TRUE;
}

gboolean pprof_read(struct conversion *conversion, GByteArray *bytes, GError **error)
{
	g_auto(pprof_reader) reader = { .conversion = conversion };
	pprof_index_init(&reader.index, bytes);
	key_table_init(&reader.processes);
	key_table_init(&reader.threads);
	g_autoptr(GError) failure = NULL;
	if (!reader.index.fault && read_profile(&reader, &failure) && !reader.index.fault)
		return TRUE;
	if (!reader.index.fault) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return FALSE;
	}
	if (!reader.index.rest)
		return file_fail(
			G_FILE_ERROR_INVAL, error,
			"%s is not a profd recording, and does not read as a pprof profile: %s.\n"
			"If it is one, copy it again. " CURE_FOR_WRONG_FILE,
			conversion->name, reader.index.fault);
	return file_fail(G_FILE_ERROR_INVAL, error,
			 "%s is a damaged pprof profile: %s.\n" CURE_FOR_DAMAGE, conversion->name,
			 reader.index.fault);
}
