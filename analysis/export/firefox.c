/* The Firefox Profiler's processed format. Version 60 is the first in which all threads share one
 * table of stacks; the profiler upgrades it as it loads. Its indexes count from 0. */
#include "analysis/export/formats.h"
#include "analysis/export/tracks.h"
#include "analysis/output/json_emitter.h"
#include "analysis/profile/call_tree.h"
#include "analysis/report/quality.h"

#define PROCESSED_VERSION 60
#define GECKO_VERSION 32
#define MILLISECOND_DECIMALS 6
#define RESOURCE_UNKNOWN 0
/* A long wait is one moment with many ticks. Past this many in all, each sample stands for more. */
#define MAX_SAMPLES 2000000
/* So that a few bytes of a stream cannot ask for all of those. */
#define MAX_SAMPLES_OF_A_MOMENT 1000

enum { PHASE_INSTANT, PHASE_INTERVAL };

/* By FrameKind. Unknown kinds and marks go with the last, which must be grey. */
static const char *const categories[][2] = {
	{ "Native", "yellow" },	   { "Kernel", "orange" }, { "JIT", "green" },
	{ "Interpreted", "blue" }, { "Other", "grey" },
};
#define OTHER_CATEGORY (G_N_ELEMENTS(categories) - 1)

struct firefox {
	struct json_emitter *json;
	const struct profile *profile;
	struct call_tree *tree;
	const uint32_t *row_nodes;
	int64_t origin;
	uint64_t ticks_in_a_sample;
};

struct firefox_sample {
	int64_t time;
	uint64_t weight;
	uint32_t row;
};

static void emit_repeated(struct json_emitter *json, const char *key, size_t count,
			  const char *literal)
{
	EMIT_EACH(json, key, i, 0, count, emit_literal(json, NULL, literal));
}

/* Turns a number that counts from 1, and is 0 for none, into an index or null. */
static void emit_index(struct json_emitter *json, uint32_t number)
{
	if (number)
		emit_integer(json, NULL, number - 1);
	else
		emit_literal(json, NULL, "null");
}

static void close_table(struct json_emitter *json, size_t length)
{
	emit_integer(json, "length", (int64_t)length);
	emit_close(json, '}');
}

static void write_marker_schemas(struct json_emitter *json)
{
	emit_open(json, "markerSchema", '[');
	for (enum mark_kind kind = 0; kind <= MARK_COUNTER; kind++) {
		bool is_counter = kind == MARK_COUNTER;
		emit_open(json, NULL, '{');
		emit_text(json, "name", mark_kind_name(kind));
		emit_literal(json, "display",
			     kind == MARK_PAUSE
				     ? "[\"marker-chart\",\"marker-table\",\"timeline-overview\"]"
				     : "[\"marker-chart\",\"marker-table\"]");
		emit_literal(
			json, "fields",
			is_counter
				? "[{\"key\":\"value\",\"label\":\"Value\",\"format\":\"decimal\"}]"
				: "[{\"key\":\"state\",\"label\":\"State\",\"format\":\"string\"}"
				  "]");
		if (is_counter)
			emit_literal(json, "graphs", "[{\"key\":\"value\",\"type\":\"line\"}]");
		emit_close(json, '}');
	}
	emit_close(json, ']');
}

static void write_category(struct json_emitter *json, size_t index)
{
	emit_open(json, NULL, '{');
	emit_text(json, "name", categories[index][0]);
	emit_text(json, "color", categories[index][1]);
	emit_literal(json, "subcategories", "[\"Other\"]");
	emit_close(json, '}');
}

static void write_fact(struct json_emitter *json, const char *label, const char *value)
{
	emit_open(json, NULL, '{');
	emit_text(json, "label", label);
	emit_text(json, "format", "string");
	emit_text(json, "value", value);
	emit_close(json, '}');
}

static void write_facts(struct json_emitter *json, const struct profile *profile)
{
	g_autofree char *line = quality_line(profile);
	emit_open(json, "extra", '[');
	emit_open(json, NULL, '{');
	emit_text(json, "label", "profd");
	emit_open(json, "entries", '[');
	write_fact(json, "Quality", line);
	for (uint32_t id = 1; id <= profile->notes.count; id++)
		write_fact(json, "Note", profile_note(profile, id));
	for (uint32_t id = 1; profile->shows_commands && id <= profile->commands.count; id++) {
		struct profile_command command = profile_command(profile, id);
		g_autofree char *label = g_strdup_printf("pid %u", command.pid);
		write_fact(json, label, command.text);
	}
	emit_close(json, ']');
	emit_close(json, '}');
	emit_close(json, ']');
}

static void write_meta(struct firefox *firefox)
{
	struct json_emitter *json = firefox->json;
	const struct profile *profile = firefox->profile;
	const struct profile_settings *settings = &profile->settings;
	emit_open(json, "meta", '{');
	emit_integer(json, "version", GECKO_VERSION);
	emit_integer(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	emit_text(json, "product", profile_string(profile, settings->target));
	emit_text(json, "device", profile_string(profile, settings->host));
	emit_text(json, "abi", profile_string(profile, settings->architecture));
	emit_text(json, "importedFrom", "profd");
	emit_real(json, "interval", settings->frequency ? 1000.0 / settings->frequency : 1);
	emit_decimal(json, "startTime", (int64_t)(settings->start_unix_time + firefox->origin),
		     MILLISECOND_DECIMALS);
	emit_integer(json, "processType", 0);
	emit_integer(json, "stackwalk", 1);
	emit_boolean(json, "symbolicated", true);
	emit_boolean(json, "usesOnlyOneStackType", true);
	emit_boolean(json, "sourceCodeIsNotOnSearchfox", true);
	emit_literal(json, "sampleUnits",
		     "{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"}");
	EMIT_EACH(json, "categories", i, 0, G_N_ELEMENTS(categories), write_category(json, i));
	write_marker_schemas(json);
	write_facts(json, profile);
	emit_close(json, '}');
}

static void write_stacks_and_frames(struct json_emitter *json, const struct call_tree *tree)
{
	size_t end = tree->nodes.count + 1;
	emit_open(json, "stackTable", '{');
	EMIT_INTEGERS(json, "frame", id, 1, end, tree_node_place(tree, id) - 1);
	EMIT_EACH(json, "prefix", id, 1, end, emit_index(json, tree_node_parent(tree, id)));
	close_table(json, end - 1);

	size_t count = tree->places.count;
	emit_open(json, "frameTable", '{');
	EMIT_INTEGERS(json, "func", id, 1, count + 1, tree_place(tree, id).function - 1);
	EMIT_INTEGERS(
		json, "category", id, 1, count + 1,
		MIN(tree_function(tree, tree_place(tree, id).function)->kind, OTHER_CATEGORY));
	EMIT_INTEGERS(json, "inlineDepth", id, 1, count + 1,
		      tree_function(tree, tree_place(tree, id).function)->is_inlined);
	EMIT_EACH(json, "line", id, 1, count + 1,
		  emit_index(json, tree_place(tree, id).line ? tree_place(tree, id).line + 1 : 0));
	emit_repeated(json, "address", count, "-1");
	emit_repeated(json, "subcategory", count, "0");
	emit_repeated(json, "innerWindowID", count, "0");
	emit_repeated(json, "nativeSymbol", count, "null");
	emit_repeated(json, "column", count, "null");
	close_table(json, count);
}

static uint32_t number_unless_empty(struct key_table *numbers, uint32_t string)
{
	return string ? key_table_intern(numbers, (struct key){ string, 0 }, NULL) : 0;
}

static void write_functions(struct json_emitter *json, const struct call_tree *tree)
{
	size_t count = tree->function_keys.count;
	g_autofree uint32_t *files = g_new0(uint32_t, count + 1);
	for (uint32_t id = 1; id <= tree->places.count; id++) {
		struct profile_line place = tree_place(tree, id);
		files[place.function] = files[place.function] ?: place.file;
	}
	g_auto(key_table) modules, sources;
	key_table_init(&modules);
	key_table_init(&sources);

	emit_open(json, "funcTable", '{');
	EMIT_INTEGERS(json, "name", id, 1, count + 1, tree_function(tree, id)->name);
	EMIT_INTEGERS(json, "resource", id, 1, count + 1,
		      (int64_t)number_unless_empty(&modules, tree_function(tree, id)->module) - 1);
	EMIT_EACH(json, "source", id, 1, count + 1,
		  emit_index(json, number_unless_empty(&sources, files[id])));
	emit_repeated(json, "isJS", count, "false");
	emit_repeated(json, "relevantForJS", count, "false");
	emit_repeated(json, "lineNumber", count, "null");
	emit_repeated(json, "columnNumber", count, "null");
	close_table(json, count);

	emit_open(json, "resourceTable", '{');
	EMIT_INTEGERS(json, "name", id, 1, modules.count + 1, (int64_t)modules.keys[id].wide);
	emit_repeated(json, "type", modules.count, G_STRINGIFY(RESOURCE_UNKNOWN));
	emit_repeated(json, "lib", modules.count, "null");
	emit_repeated(json, "host", modules.count, "null");
	close_table(json, modules.count);

	emit_open(json, "sources", '{');
	EMIT_INTEGERS(json, "filename", id, 1, sources.count + 1, (int64_t)sources.keys[id].wide);
	emit_repeated(json, "uuid", sources.count, "null");
	close_table(json, sources.count);
}

/* Last, when the threads have added their markers' names. */
static void write_shared(struct json_emitter *json, const struct call_tree *tree)
{
	emit_open(json, "shared", '{');
	write_stacks_and_frames(json, tree);
	write_functions(json, tree);
	emit_literal(
		json, "nativeSymbols",
		"{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],\"length\":0}");
	EMIT_EACH(json, "stringArray", id, 0, blob_table_count(&tree->strings) + 1,
		  emit_text(json, NULL, tree_string(tree, id)));
	emit_close(json, '}');
}

/* Spreads each moment over the time of its ticks, so that a selected range gets its part. */
static GArray *spread_moments(const struct firefox *firefox, const GPtrArray *moments)
{
	GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct firefox_sample));
	int64_t last = firefox->origin;
	for (guint i = 0; i < moments->len; i++) {
		const struct moment *moment = moments->pdata[i];
		uint64_t wanted = moment->count / firefox->ticks_in_a_sample;
		uint64_t pieces = firefox->profile->metric->events
					  ? 1
					  : CLAMP(wanted, 1, MAX_SAMPLES_OF_A_MOMENT);
		uint64_t step = moment->weight / pieces;
		for (uint64_t left = pieces; left-- > 0;) {
			last = (int64_t)MAX(last, moment->time - (__int128)(left * step));
			struct firefox_sample sample = {
				last - firefox->origin, step + (left ? 0 : moment->weight % pieces),
				moment->row
			};
			g_array_append_val(samples, sample);
		}
	}
	return samples;
}

static void write_samples(struct firefox *firefox, const struct track *track)
{
	static const char *const weight_types[] = {
		[UNIT_TIME] = "tracing-ms", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "samples"
	};
	struct json_emitter *json = firefox->json;
	const struct profile *profile = firefox->profile;
	g_autoptr(GArray) spread = spread_moments(firefox, track->moments);
	const struct firefox_sample *samples = (const void *)spread->data;
	int decimals = profile->metric->unit == UNIT_TIME ? MILLISECOND_DECIMALS : 0;

	emit_open(json, "samples", '{');
	emit_text(json, "weightType", weight_types[profile->metric->unit]);
	EMIT_INTEGERS(json, "stack", i, 0, spread->len, firefox->row_nodes[samples[i].row] - 1);
	EMIT_EACH(json, "time", i, 0, spread->len,
		  emit_decimal(json, NULL, samples[i].time, MILLISECOND_DECIMALS));
	EMIT_EACH(json, "weight", i, 0, spread->len,
		  emit_decimal(json, NULL, (int64_t)samples[i].weight, decimals));
	if (!profile->metric->events)
		EMIT_INTEGERS(json, "threadCPUDelta", i, 0, spread->len,
			      profile_row(profile, samples[i].row).context->state
				      ? 0
				      : (int64_t)samples[i].weight);
	close_table(json, spread->len);
}

static void write_payload(struct json_emitter *json, const struct mark *mark)
{
	emit_open(json, NULL, '{');
	emit_text(json, "type", mark_kind_name(mark->kind));
	if (mark->kind == MARK_COUNTER)
		emit_real(json, "value", mark->value);
	if (mark->is_unfinished)
		emit_text(json, "state", "unfinished");
	emit_close(json, '}');
}

static void write_markers(struct firefox *firefox, const struct track *track)
{
	struct json_emitter *json = firefox->json;
	const struct mark *const *marks = (const void *)track->marks->pdata;
	size_t count = track->marks->len;
	emit_open(json, "markers", '{');
	EMIT_INTEGERS(
		json, "name", i, 0, count,
		call_tree_intern(firefox->tree, profile_string(firefox->profile, marks[i]->name)));
	EMIT_EACH(
		json, "startTime", i, 0, count,
		emit_decimal(json, NULL, marks[i]->start - firefox->origin, MILLISECOND_DECIMALS));
	EMIT_EACH(json, "endTime", i, 0, count,
		  emit_decimal(json, NULL, marks[i]->end - firefox->origin, MILLISECOND_DECIMALS));
	EMIT_INTEGERS(json, "phase", i, 0, count,
		      marks[i]->start == marks[i]->end ? PHASE_INSTANT : PHASE_INTERVAL);
	EMIT_INTEGERS(json, "category", i, 0, count, OTHER_CATEGORY);
	EMIT_EACH(json, "data", i, 0, count, write_payload(json, marks[i]));
	close_table(json, count);
}

static void write_thread(struct firefox *firefox, const struct track *track)
{
	struct json_emitter *json = firefox->json;
	g_autofree char *pid = g_strdup_printf("%u", track->pid);
	emit_open(json, NULL, '{');
	emit_text(json, "name", track->name);
	emit_text(json, "processName", track->process_name);
	emit_text(json, "processType", "default");
	emit_text(json, "pid", pid);
	emit_integer(json, "tid", track->tid);
	emit_boolean(json, "isMainThread", track->tid == track->pid);
	emit_integer(json, "processStartupTime", 0);
	emit_literal(json, "processShutdownTime", "null");
	emit_integer(json, "registerTime", 0);
	emit_literal(json, "unregisterTime", "null");
	emit_literal(json, "pausedRanges", "[]");
	write_samples(firefox, track);
	write_markers(firefox, track);
	emit_close(json, '}');
}

void firefox_write(const struct profile *profile, struct encoder *encoder)
{
	g_auto(json_emitter) json = json_emitter_start(encoder);
	g_autoptr(call_tree) tree = call_tree_new(true);
	g_autofree uint32_t *row_nodes = call_tree_add(tree, profile);
	g_autoptr(GArray) tracks = tracks_new(profile);
	struct firefox firefox = { &json,
				   profile,
				   tree,
				   row_nodes,
				   tracks_origin(tracks),
				   profile->total.samples / MAX_SAMPLES + 1 };

	emit_open(&json, NULL, '{');
	write_meta(&firefox);
	emit_literal(&json, "libs", "[]");
	EMIT_EACH(&json, "threads", i, 0, tracks->len,
		  write_thread(&firefox, &g_array_index(tracks, struct track, i)));
	write_shared(&json, tree);
	emit_close(&json, '}');
}
