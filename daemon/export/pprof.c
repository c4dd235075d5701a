/* The pprof format, written one entry at a time so that no second copy of the profile is built.
 * Locations and mappings keep the profile's numbers. */
#include <string.h>

#include "daemon/export/formats.h"
#include "daemon/export/pprof.pb-c.h"
#include "daemon/export/redaction.h"
#include "daemon/profile/filter.h"
#include "daemon/text/printable.h"
#include "proto/stream_format.h"

enum field { FIELD_SAMPLES = 2, FIELD_MAPPINGS, FIELD_LOCATIONS, FIELD_FUNCTIONS };

struct pprof {
	const struct profile *profile;
	struct encoder *encoder;
	struct blob_table strings;
	/* By the profile's string number; 0 until needed. */
	uint32_t *string_of;
	/* pprof gives a function one file, so the key is a name and a file. */
	struct key_table functions;
	GByteArray *bytes;
	uint64_t size;
	/* Rows lighter than this are drawn by lot; 0 keeps all. */
	uint64_t quantum;
	/* By frame number: whether a sample that was written has it. */
	bool *is_used;
};

/* pprof prints names as they are, so they are made safe for a terminal here. */
static uint32_t intern_text(struct pprof *pprof, const char *text)
{
	g_autofree char *printable = printable_new(text);
	return *text ? blob_table_intern(&pprof->strings, printable, strlen(printable), NULL) : 0;
}

static uint32_t intern_string(struct pprof *pprof, uint32_t id)
{
	if (!pprof->string_of[id])
		pprof->string_of[id] = intern_text(pprof, profile_string(pprof->profile, id));
	return pprof->string_of[id];
}

static uint32_t intern_number(struct pprof *pprof, uint32_t number)
{
	g_autofree char *text = g_strdup_printf("%u", number);
	return intern_text(pprof, text);
}

static void write_entry(struct pprof *pprof, enum field field, const ProtobufCMessage *message)
{
	g_byte_array_set_size(pprof->bytes, 0);
	wire_append_message(pprof->bytes, field, message);
	pprof->size += pprof->bytes->len;
	encoder_write(pprof->encoder, pprof->bytes->data, pprof->bytes->len);
}

/* Pointers to the messages in @array, as protobuf-c wants a list. */
static void *point_at_each(GArray *array)
{
	void **pointers = g_new(void *, array->len);
	for (guint i = 0; i < array->len; i++)
		pointers[i] = array->data + (size_t)i * g_array_get_element_size(array);
	return pointers;
}

static void add_label(GArray *labels, uint32_t key, uint32_t text)
{
	Pprof__Label label = PPROF__LABEL__INIT;
	label.key = key;
	label.text = text;
	if (text)
		g_array_append_val(labels, label);
}

static bool is_profds_key(const struct profile *profile, const char *key)
{
	static const char *const always[] = { "process", "pid", "thread", "tid", NULL };
	static const char *const in_wall_mode[] = { "state", "syscall", NULL };
	return g_strv_contains(always, key) ||
	       (profile->settings.mode == PROFD__V1__MODE__MODE_WALL &&
		g_strv_contains(in_wall_mode, key));
}

static bool has_key(const struct profile *profile, const struct profile_label *labels, size_t count,
		    const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (g_str_equal(profile_string(profile, labels[i].key), key))
			return true;
	return false;
}

/* pprof counts a sample once for each value of a key, so a program's key gives way to profd's.
 * The span is the last of @own. */
static uint32_t intern_key(struct pprof *pprof, const struct profile_label *own, size_t count,
			   size_t index)
{
	const struct profile *profile = pprof->profile;
	const char *key = profile_string(profile, own[index].key);
	bool hides_span = g_str_equal(key, SPAN_LABEL) &&
			  has_key(profile, own + index + 1, count - index - 1, key);
	if (!hides_span && !is_profds_key(profile, key))
		return intern_string(pprof, own[index].key);
	g_autoptr(GString) renamed = g_string_new(key);
	do
		g_string_prepend(renamed, "label_");
	while (has_key(profile, own, count, renamed->str));
	return intern_text(pprof, renamed->str);
}

static void find_labels(struct pprof *pprof, const struct profile_context *context, GArray *labels)
{
	const struct profile *profile = pprof->profile;
	const struct profile_thread *thread = profile_thread(profile, context->thread);
	g_array_set_size(labels, 0);
	add_label(labels, intern_text(pprof, "process"),
		  intern_string(pprof, thread->process_name));
	add_label(labels, intern_text(pprof, "pid"), intern_number(pprof, thread->pid));
	add_label(labels, intern_text(pprof, "thread"), intern_string(pprof, thread->name));
	add_label(labels, intern_text(pprof, "tid"), intern_number(pprof, thread->tid));
	if (profile->settings.mode == PROFD__V1__MODE__MODE_WALL)
		add_label(labels, intern_text(pprof, "state"),
			  intern_text(pprof, state_name(context->state)));
	if (context->system_call)
		add_label(labels, intern_text(pprof, "syscall"),
			  intern_string(pprof, context->system_call));
	size_t count;
	const struct profile_label *own = profile_labels(profile, context->label_set, &count);
	for (size_t i = 0; i < count; i++)
		add_label(labels, intern_key(pprof, own, count, i),
			  intern_string(pprof, own[i].value));
}

/* Light rows pile up, and the one that fills a quantum stands for them all. So the total stays. */
static bool draw_row(const struct pprof *pprof, struct amount *pile, struct amount *amount,
		     bool is_last)
{
	if (amount->weight >= pprof->quantum && !is_last)
		return true;
	amount_add(pile, *amount);
	if (pile->weight < pprof->quantum && !is_last)
		return false;
	*amount = *pile;
	*pile = (struct amount){ 0 };
	return true;
}

static void write_samples(struct pprof *pprof)
{
	const struct profile *profile = pprof->profile;
	struct counter counter = profile_counter(profile);
	g_autofree uint64_t *locations = g_new(uint64_t, STREAM_MAX_STACK_DEPTH);
	g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(Pprof__Label));
	const struct profile_context *labelled = NULL;
	struct amount pile = { 0 };
	for (uint32_t id = 1; id <= profile->rows.count && !encoder_has_failed(pprof->encoder);
	     id++) {
		struct profile_row row = profile_row(profile, id);
		if (!draw_row(pprof, &pile, &row.amount, id == profile->rows.count))
			continue;
		if (row.context != labelled)
			find_labels(pprof, labelled = row.context, labels);
		g_autofree Pprof__Label **label_list = point_at_each(labels);
		uint64_t count = profile->metric->events
					 ? row.amount.samples
					 : counter_take(&counter, row.amount.weight);
		int64_t values[] = { count, row.amount.weight };

		Pprof__Sample sample = PPROF__SAMPLE__INIT;
		sample.locations = locations;
		for (uint32_t stack = row.stack; stack;
		     stack = profile_stack_parent(profile, stack))
			locations[sample.n_locations++] = profile_stack_frame(profile, stack);
		for (size_t i = 0; i < sample.n_locations; i++)
			pprof->is_used[locations[i]] = true;
		sample.n_values = G_N_ELEMENTS(values);
		sample.values = values;
		sample.n_labels = labels->len;
		sample.labels = label_list;
		write_entry(pprof, FIELD_SAMPLES, &sample.base);
	}
}

static uint32_t write_function(struct pprof *pprof, const struct profile_line *line)
{
	uint32_t name = profile_function(pprof->profile, line->function)->name;
	bool is_new;
	Pprof__Function function = PPROF__FUNCTION__INIT;
	function.id =
		key_table_intern(&pprof->functions, (struct key){ name, line->file }, &is_new);
	if (is_new) {
		function.name = intern_string(pprof, name);
		function.file = intern_string(pprof, line->file);
		write_entry(pprof, FIELD_FUNCTIONS, &function.base);
	}
	return function.id;
}

static void write_location(struct pprof *pprof, uint32_t id, GArray *lines)
{
	const struct profile_frame *frame = profile_frame(pprof->profile, id);
	g_array_set_size(lines, 0);
	for (uint32_t i = 0; i < frame->line_count; i++) {
		Pprof__Line line = PPROF__LINE__INIT;
		line.function = write_function(pprof, &frame->lines[i]);
		line.line = frame->lines[i].line;
		g_array_append_val(lines, line);
	}
	g_autofree Pprof__Line **line_list = point_at_each(lines);
	Pprof__Location location = PPROF__LOCATION__INIT;
	location.id = id;
	location.mapping = frame->mapping;
	if (frame->kind != PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED)
		location.address = frame->offset;
	location.n_lines = lines->len;
	location.lines = line_list;
	write_entry(pprof, FIELD_LOCATIONS, &location.base);
}

static void write_mapping(struct pprof *pprof, uint32_t id, bool has_lines)
{
	const struct profile_mapping *from = profile_mapping(pprof->profile, id);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	mapping.id = id;
	mapping.start = from->code_start;
	mapping.end = from->code_end ?: UINT64_MAX;
	mapping.file_offset = from->code_file_offset;
	mapping.path = intern_string(pprof, from->path);
	mapping.build_id = intern_string(pprof, from->build_id);
	/* Or pprof would name stripped code again, after the nearest exported symbol. */
	mapping.has_functions = true;
	mapping.has_files = mapping.has_lines = mapping.has_inlines = has_lines;
	write_entry(pprof, FIELD_MAPPINGS, &mapping.base);
}

static bool is_program(const struct profile *profile, uint32_t mapping)
{
	const char *module = profile_string(profile, profile_mapping(profile, mapping)->module);
	return module[0] != '[' && !strstr(module, ".so");
}

static void write_code(struct pprof *pprof)
{
	const struct profile *profile = pprof->profile;
	uint32_t mapping_count = blob_table_count(&profile->mappings);
	g_autofree bool *has_lines = g_new0(bool, mapping_count + 1);
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(Pprof__Line));
	for (uint32_t id = 1; id <= blob_table_count(&profile->frames); id++) {
		const struct profile_frame *frame = profile_frame(profile, id);
		has_lines[frame->mapping] |= frame->lines[0].line != 0;
		if (pprof->is_used[id])
			write_location(pprof, id, lines);
	}
	/* pprof takes the first mapping for the program. */
	for (int programs = 1; programs >= 0; programs--)
		for (uint32_t id = 1; id <= mapping_count; id++)
			if (is_program(profile, id) == programs)
				write_mapping(pprof, id, has_lines[id]);
}

static Pprof__Measure make_measure(struct pprof *pprof, const char *name, const char *unit)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT;
	measure.name = intern_text(pprof, name);
	measure.unit = intern_text(pprof, unit);
	return measure;
}

G_GNUC_PRINTF(3, 4)
static void add_comment(struct pprof *pprof, GArray *comments, const char *format, ...)
{
	va_list values;
	va_start(values, format);
	g_autofree char *comment = g_strdup_vprintf(format, values);
	va_end(values);
	int64_t text = intern_text(pprof, comment);
	g_array_append_val(comments, text);
}

/* Of int64_t: the notes, losses and commands, which pprof has no other place for. */
static GArray *make_comments(struct pprof *pprof)
{
	const struct profile *profile = pprof->profile;
	GArray *comments = g_array_new(FALSE, FALSE, sizeof(int64_t));
	for (uint32_t id = 1; id <= profile->notes.count; id++)
		add_comment(pprof, comments, "%s", profile_note(profile, id));
	for (uint32_t id = 1; id <= profile->losses.count; id++) {
		struct profile_loss loss = profile_loss(profile, id);
		add_comment(pprof, comments, "lost %s: %" G_GUINT64_FORMAT " (%s)",
			    loss_unit_term(loss.unit).key, loss.count,
			    profile_string(profile, loss.cause));
	}
	if (!profile->shows_commands)
		return comments;
	add_comment(pprof, comments, "target: %s",
		    profile_string(profile, profile->settings.target));
	for (uint32_t id = 1; id <= profile->commands.count; id++) {
		struct profile_command command = profile_command(profile, id);
		add_comment(pprof, comments, "pid %u: %s", command.pid, command.text);
	}
	return comments;
}

/* Comes last, when all strings are known. */
static void write_rest(struct pprof *pprof)
{
	const struct profile_settings *settings = &pprof->profile->settings;
	static const char *const units[] = {
		[UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count"
	};
	const struct metric *metric = pprof->profile->metric;
	const char *time = settings->mode == PROFD__V1__MODE__MODE_WALL ? "wall" : "cpu";
	Pprof__Measure count = make_measure(pprof, metric->pprof_count, "count");
	Pprof__Measure weight =
		make_measure(pprof, metric->pprof_weight ?: time, units[metric->unit]);
	g_autoptr(GArray) comments = make_comments(pprof);
	Pprof__Profile rest = PPROF__PROFILE__INIT;
	rest.n_measures = 2;
	rest.measures = (Pprof__Measure *[]){ &count, &weight };
	rest.start_unix_time = settings->start_unix_time;
	rest.duration = pprof->profile->duration;
	rest.period_measure = &weight;
	rest.period = settings->period;
	rest.n_comments = comments->len;
	rest.comments = (int64_t *)comments->data;

	rest.n_strings = blob_table_count(&pprof->strings) + 1;
	g_autofree char **strings = g_new(char *, rest.n_strings);
	for (uint32_t id = 0; id < rest.n_strings; id++)
		strings[id] = id ? (char *)blob_table_get(&pprof->strings, id)->data : "";
	rest.strings = strings;

	g_byte_array_set_size(pprof->bytes, pprof__profile__get_packed_size(&rest));
	pprof->size += pprof__profile__pack(&rest, pprof->bytes->data);
	encoder_write(pprof->encoder, pprof->bytes->data, pprof->bytes->len);
}

static uint64_t write_profile(const struct profile *profile, struct encoder *encoder,
			      uint32_t most_rows)
{
	g_autofree bool *is_used = g_new0(bool, blob_table_count(&profile->frames) + 1);
	g_autofree uint32_t *string_of = g_new0(uint32_t, blob_table_count(&profile->strings) + 1);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct pprof pprof = {
		.profile = profile,
		.encoder = encoder,
		.string_of = string_of,
		.bytes = bytes,
		.is_used = is_used,
		.quantum =
			profile->rows.count > most_rows ? profile->total.weight / most_rows + 1 : 0,
	};
	blob_table_init(&pprof.strings);
	key_table_init(&pprof.functions);
	write_samples(&pprof);
	write_code(&pprof);
	write_rest(&pprof);
	blob_table_clear(&pprof.strings);
	key_table_clear(&pprof.functions);
	return pprof.size;
}

uint64_t pprof_write_thinned(const struct profile *profile, struct encoder *encoder,
			     uint32_t most_rows)
{
	g_autoptr(redaction) redaction = redaction_new(profile, false);
	return write_profile(redaction_profile(redaction), encoder, most_rows);
}

void pprof_write(const struct profile *profile, struct encoder *encoder)
{
	write_profile(profile, encoder, UINT32_MAX);
}
