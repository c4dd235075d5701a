/* The pprof format, written one entry at a time. Mappings, locations and functions are each
 * numbered 1, 2, 3 in the order in which they are written, since Parca takes no other. */
#include "analysis/export/pprof.h"

#include <string.h>

#include "analysis/export/formats.h"
#include "analysis/export/go_wrappers.h"
#include "analysis/export/pprof_comments.h"
#include "analysis/export/pprof_labels.h"
#include "analysis/pprof.pb-c.h"
#include "analysis/profile/foreign.h"
#include "analysis/profile/redaction.h"
#include "base/text/printable.h"
#include "proto/stream_format.h"

/* No frame has this number, so it stands for those that a deep stack has to leave out. */
#define GAP_FRAME 0

enum field { FIELD_SAMPLES = 2, FIELD_MAPPINGS, FIELD_LOCATIONS, FIELD_FUNCTIONS };

struct pprof {
	const struct profile *profile;
	struct pprof_limits limits;
	struct encoder *encoder;
	struct pprof_labels labels;
	struct blob_table strings;
	/* pprof's numbers by the profile's, and by those of the labels' texts; 0 until needed. */
	uint32_t *string_of, *location_of, *mapping_of, *string_of_label;
	/* By frame: whether it is one of Go's wrappers, with nothing inlined. */
	bool *is_wrapper;
	/* Of uint32_t: the frame of each location. */
	GArray *frames;
	/* pprof gives a function one file and one first line, so those are part of its key. */
	struct key_table functions;
	GByteArray *bytes;
	uint64_t size;
	/* Samples lighter than this are drawn by lot; 0 keeps all. */
	uint64_t quantum;
	uint32_t sample_count;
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

static uint32_t intern_label_text(struct pprof *pprof, uint32_t id)
{
	if (!pprof->string_of_label[id])
		pprof->string_of_label[id] =
			intern_text(pprof, pprof_labels_text(&pprof->labels, id));
	return pprof->string_of_label[id];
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

static void find_labels(struct pprof *pprof, uint32_t set, GArray *labels)
{
	size_t count;
	const struct profile_label *from = pprof_labels_of_set(&pprof->labels, set, &count);
	g_array_set_size(labels, 0);
	for (size_t i = 0; i < count; i++) {
		Pprof__Label label = PPROF__LABEL__INIT;
		label.key = intern_label_text(pprof, from[i].key);
		label.text = intern_label_text(pprof, from[i].value);
		g_array_append_val(labels, label);
	}
}

/* Returns how many. The innermost frames hold the self time, and the outermost the root. */
static size_t find_locations(struct pprof *pprof, uint32_t stack, uint64_t *locations)
{
	size_t count = 0, most = pprof->limits.depth;
	for (; stack; stack = profile_stack_parent(pprof->profile, stack)) {
		uint32_t frame = profile_stack_frame(pprof->profile, stack);
		if (!count || !pprof->is_wrapper[frame])
			locations[count++] = frame;
	}
	if (count > most) {
		size_t outer = most / 2;
		memmove(locations + most - outer, locations + count - outer,
			outer * sizeof(*locations));
		locations[most - outer - 1] = GAP_FRAME;
		count = most;
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t frame = (uint32_t)locations[i];
		if (!pprof->location_of[frame])
			pprof->location_of[frame] = g_array_append_val(pprof->frames, frame)->len;
		locations[i] = pprof->location_of[frame];
	}
	return count;
}

/* Rows that have the same labels and stack are one sample. Returns the amounts of @samples. */
static struct amount *merge_rows(const struct pprof *pprof, struct key_table *samples)
{
	const struct profile *profile = pprof->profile;
	struct amount *amounts = g_new0(struct amount, profile->rows.count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct key key = profile->rows.keys[id];
		key.wide = pprof->labels.set_of_context[key.wide];
		amount_add(&amounts[key_table_intern(samples, key, NULL)],
			   profile_row(profile, id).amount);
	}
	return amounts;
}

/* Light samples pile up, and the one that fills a quantum stands for them all. So the total stays.
 */
static bool draw_sample(const struct pprof *pprof, struct amount *pile, struct amount *amount,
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
	g_auto(key_table) samples;
	key_table_init(&samples);
	g_autofree struct amount *amounts = merge_rows(pprof, &samples);
	if (samples.count > pprof->limits.samples)
		pprof->quantum = profile->total.weight / pprof->limits.samples + 1;

	struct counter counter = profile_counter(profile);
	g_autofree uint64_t *locations = g_new(uint64_t, STREAM_MAX_STACK_DEPTH);
	g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(Pprof__Label));
	bool has_count = profile->metric->pprof_count;
	struct amount pile = { 0 };
	for (uint32_t id = 1; id <= samples.count && !encoder_has_failed(pprof->encoder); id++) {
		struct amount amount = amounts[id];
		if (!draw_sample(pprof, &pile, &amount, id == samples.count))
			continue;
		find_labels(pprof, samples.keys[id].wide, labels);
		g_autofree Pprof__Label **label_list = point_at_each(labels);
		uint64_t count = profile->metric->events || profile->foreign
					 ? amount.samples
					 : counter_take(&counter, amount.weight);
		int64_t values[] = { count, amount.weight };

		Pprof__Sample sample = PPROF__SAMPLE__INIT;
		sample.locations = locations;
		sample.n_locations = find_locations(pprof, samples.keys[id].narrow, locations);
		sample.n_values = has_count ? 2 : 1;
		sample.values = values + !has_count;
		sample.n_labels = labels->len;
		sample.labels = label_list;
		write_entry(pprof, FIELD_SAMPLES, &sample.base);
		pprof->sample_count++;
	}
}

/* @name and @file are pprof's strings. */
static void add_line(struct pprof *pprof, GArray *lines, uint32_t name, uint32_t file,
		     uint32_t start_line, uint32_t number)
{
	bool is_new;
	Pprof__Function function = PPROF__FUNCTION__INIT;
	function.id =
		key_table_intern(&pprof->functions,
				 (struct key){ (uint64_t)name << 32 | file, start_line }, &is_new);
	function.name = name;
	function.file = file;
	function.start_line = start_line;
	if (is_new)
		write_entry(pprof, FIELD_FUNCTIONS, &function.base);

	Pprof__Line line = PPROF__LINE__INIT;
	line.function = function.id;
	line.line = number;
	g_array_append_val(lines, line);
}

static void describe_frame(struct pprof *pprof, const struct profile_frame *frame,
			   Pprof__Location *location, GArray *lines)
{
	for (uint32_t i = 0; i < frame->line_count; i++) {
		const struct profile_line *line = &frame->lines[i];
		if (i && is_go_wrapper(pprof->profile, line))
			continue;
		uint32_t name = intern_string(
			pprof, profile_function(pprof->profile, line->function)->name);
		add_line(pprof, lines, name, intern_string(pprof, line->file),
			 profile_start_lines(frame)[i], line->line);
	}
	location->mapping = pprof->mapping_of[frame->mapping];
	if (frame->kind != PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED)
		location->address = frame->offset;
}

static void write_location(struct pprof *pprof, uint32_t frame, GArray *lines)
{
	Pprof__Location location = PPROF__LOCATION__INIT;
	location.id = pprof->location_of[frame];
	g_array_set_size(lines, 0);
	if (frame == GAP_FRAME)
		add_line(pprof, lines, intern_text(pprof, FRAMES_LEFT_OUT), 0, 0, 0);
	else
		describe_frame(pprof, profile_frame(pprof->profile, frame), &location, lines);
	g_autofree Pprof__Line **line_list = point_at_each(lines);
	location.n_lines = lines->len;
	location.lines = line_list;
	write_entry(pprof, FIELD_LOCATIONS, &location.base);
}

static void write_mapping(struct pprof *pprof, uint32_t id, bool has_lines)
{
	const struct profile_mapping *from = profile_mapping(pprof->profile, id);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	mapping.id = pprof->mapping_of[id];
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

static void write_mappings(struct pprof *pprof)
{
	const struct profile *profile = pprof->profile;
	uint32_t mapping_count = blob_table_count(&profile->mappings);
	g_autofree bool *is_used = g_new0(bool, mapping_count + 1);
	g_autofree bool *has_lines = g_new0(bool, mapping_count + 1);
	for (uint32_t id = 1; id <= blob_table_count(&profile->frames); id++) {
		const struct profile_frame *frame = profile_frame(profile, id);
		is_used[frame->mapping] |= pprof->location_of[id] != 0;
		has_lines[frame->mapping] |= frame->lines[0].line != 0;
	}
	/* pprof takes the first mapping for the program. */
	uint32_t written = 0;
	for (int programs = 1; programs >= 0; programs--) {
		for (uint32_t id = 1; id <= mapping_count; id++) {
			if (!is_used[id] || is_program(profile, id) != programs)
				continue;
			pprof->mapping_of[id] = ++written;
			write_mapping(pprof, id, has_lines[id]);
		}
	}
}

static Pprof__Measure make_measure(struct pprof *pprof, const char *name, const char *unit)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT;
	measure.name = intern_text(pprof, name);
	measure.unit = intern_text(pprof, unit);
	return measure;
}

/* Of int64_t. */
static GArray *intern_comments(struct pprof *pprof)
{
	g_autoptr(GPtrArray) texts = pprof_comments_new(pprof->profile, &pprof->labels,
							pprof->quantum ? pprof->limits.samples : 0);
	GArray *comments = g_array_new(FALSE, FALSE, sizeof(int64_t));
	for (guint i = 0; i < texts->len; i++) {
		int64_t text = intern_text(pprof, texts->pdata[i]);
		g_array_append_val(comments, text);
	}
	return comments;
}

/* Comes last, when all strings are known. */
static void write_rest(struct pprof *pprof)
{
	const struct profile_settings *settings = &pprof->profile->settings;
	const char *counted = pprof->profile->metric->pprof_count;
	Pprof__Measure count = make_measure(pprof, counted ?: "", "count");
	Pprof__Measure weight = make_measure(pprof, profile_sample_type(pprof->profile),
					     profile_unit_name(pprof->profile));
	g_autoptr(GArray) comments = intern_comments(pprof);
	Pprof__Profile rest = PPROF__PROFILE__INIT;
	rest.n_measures = counted ? 2 : 1;
	rest.measures = (Pprof__Measure *[]){ &count, &weight } + !counted;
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

static void pprof_init(struct pprof *pprof, const struct profile *profile,
		       struct pprof_limits limits, struct encoder *encoder)
{
	*pprof = (struct pprof){
		.profile = profile,
		.limits = limits,
		.encoder = encoder,
		.string_of = g_new0(uint32_t, blob_table_count(&profile->strings) + 1),
		.location_of = g_new0(uint32_t, blob_table_count(&profile->frames) + 1),
		.mapping_of = g_new0(uint32_t, blob_table_count(&profile->mappings) + 1),
		.is_wrapper = go_wrappers_find(profile),
		.frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.bytes = g_byte_array_new(),
	};
	pprof_labels_init(&pprof->labels, profile, limits.series);
	pprof->string_of_label = g_new0(uint32_t, blob_table_count(&pprof->labels.texts) + 1);
	blob_table_init(&pprof->strings);
	key_table_init(&pprof->functions);
}

static void pprof_clear(struct pprof *pprof)
{
	g_free(pprof->string_of);
	g_free(pprof->location_of);
	g_free(pprof->mapping_of);
	g_free(pprof->is_wrapper);
	g_free(pprof->string_of_label);
	g_array_unref(pprof->frames);
	g_byte_array_unref(pprof->bytes);
	pprof_labels_clear(&pprof->labels);
	blob_table_clear(&pprof->strings);
	key_table_clear(&pprof->functions);
}

static uint64_t write_profile(const struct profile *profile, struct pprof_limits limits,
			      struct encoder *encoder, uint32_t *sample_count)
{
	struct pprof pprof;
	pprof_init(&pprof, profile, limits, encoder);
	write_samples(&pprof);
	write_mappings(&pprof);
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(Pprof__Line));
	for (guint i = 0; i < pprof.frames->len; i++)
		write_location(&pprof, g_array_index(pprof.frames, uint32_t, i), lines);
	write_rest(&pprof);
	pprof_clear(&pprof);
	*sample_count = pprof.sample_count;
	return pprof.size;
}

uint64_t pprof_write_within(const struct profile *profile, struct pprof_limits limits,
			    struct encoder *encoder, uint32_t *sample_count)
{
	g_autoptr(redaction) redaction = redaction_new(profile, false);
	return write_profile(redaction_profile(redaction), limits, encoder, sample_count);
}

void pprof_write(const struct profile *profile, struct encoder *encoder)
{
	uint32_t sample_count;
	write_profile(profile, (struct pprof_limits){ .samples = UINT32_MAX, .depth = UINT32_MAX },
		      encoder, &sample_count);
}
