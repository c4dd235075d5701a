/* One tree of calls, and over it a layer of rows for each metric or each side of a comparison. */
#include "analysis/viewer/page_data.h"

#include "analysis/profile/name_coverage.h"
#include "analysis/profile/row_views.h"
#include "analysis/profile/splits.h"
#include "analysis/profile/wait_objects.h"
#include "analysis/report/changes.h"
#include "analysis/report/quality.h"
#include "analysis/report/report.h"
#include "analysis/viewer/page_source.h"
#include "analysis/viewer/page_times.h"
#include "base/text/printable.h"

struct page_data {
	struct json_emitter *json;
	struct call_tree *tree;
	/* By node: its place in the walk, which is how the page numbers it. */
	uint32_t *positions;
};

static void emit_printable(struct json_emitter *json, const char *key, const char *text)
{
	g_autofree char *printable = printable_new(text);
	emit_text(json, key, printable);
}

static uint32_t carry(struct page_data *data, const struct profile *profile, uint32_t string)
{
	return call_tree_intern(data->tree, profile_string(profile, string));
}

static void write_tree(struct page_data *data)
{
	struct json_emitter *json = data->json;
	const struct call_tree *tree = data->tree;
	size_t end = tree->function_keys.count + 1;
	emit_open(json, "functions", '{');
	EMIT_INTEGERS(json, "name", id, 0, end, id ? tree_function(tree, id)->name : 0);
	EMIT_INTEGERS(json, "bareName", id, 0, end, id ? tree_function(tree, id)->bare_name : 0);
	EMIT_INTEGERS(json, "module", id, 0, end, id ? tree_function(tree, id)->module : 0);
	EMIT_INTEGERS(json, "kind", id, 0, end, id ? tree_function(tree, id)->kind : 0);
	EMIT_INTEGERS(json, "inlined", id, 0, end, id && tree_function(tree, id)->is_inlined);
	emit_close(json, '}');

	end = tree->places.count + 1;
	emit_open(json, "places", '{');
	EMIT_INTEGERS(json, "function", id, 0, end, id ? tree_place(tree, id).function : 0);
	EMIT_INTEGERS(json, "file", id, 0, end, id ? tree_place(tree, id).file : 0);
	EMIT_INTEGERS(json, "line", id, 0, end, id ? tree_place(tree, id).line : 0);
	emit_close(json, '}');

	end = tree->nodes.count + 1;
	g_autofree struct tree_visit *visits = call_tree_walk(tree);
	emit_open(json, "nodes", '{');
	EMIT_INTEGERS(json, "climb", i, 0, end, i ? visits[i - 1].depth + 1 - visits[i].depth : 0);
	EMIT_INTEGERS(json, "place", i, 0, end, i ? tree_node_place(tree, visits[i].node) : 0);
	emit_close(json, '}');
	data->positions = g_new(uint32_t, end);
	for (uint32_t i = 0; i < end; i++)
		data->positions[visits[i].node] = i;
}

static void write_context(struct page_data *data, const struct profile *profile, uint32_t id)
{
	struct json_emitter *json = data->json;
	const struct profile_context *context =
		(const void *)blob_table_get(&profile->contexts, id)->data;
	const struct profile_thread *thread = profile_thread(profile, context->thread);
	emit_open(json, NULL, '{');
	emit_integer(json, "identity", context->thread);
	emit_integer(json, "pid", thread->pid);
	emit_integer(json, "tid", thread->tid);
	emit_integer(json, "process", carry(data, profile, thread->process_name));
	emit_integer(json, "thread", carry(data, profile, thread->name));
	emit_text(json, "state", state_name(context->state));
	if (context->wait_object)
		emit_integer(json, "waitsOn",
			     call_tree_intern(data->tree, profile_wait_object_name(
								  profile, context->wait_object)));
	size_t count;
	const struct profile_label *labels = profile_labels(profile, context->label_set, &count);
	emit_open(json, "labels", '[');
	for (size_t i = 0; i < count; i++) {
		g_autofree char *label =
			g_strconcat(profile_string(profile, labels[i].key), "=",
				    profile_string(profile, labels[i].value), NULL);
		emit_integer(json, NULL, call_tree_intern(data->tree, label));
	}
	emit_close(json, ']');
	emit_close(json, '}');
}

/* What differs from the layer's own view: each row's node, and the quality line. */
static void write_view(struct page_data *data, const struct profile *profile,
		       const uint32_t *node_of_stack, enum frame_view view)
{
	g_autofree uint32_t *stacks = profile_stacks_in_view(profile, view);
	bool differs = false;
	for (uint32_t id = 1; id <= profile->rows.count; id++)
		differs |= stacks[id] != profile_row(profile, id).stack;
	if (!differs)
		return;
	g_autoptr(GArray) coverage = g_array_new(FALSE, TRUE, sizeof(struct name_coverage));
	struct profile viewed = *profile;
	viewed.row_stacks = stacks;
	viewed.name_coverage = coverage;
	name_coverage_retake(&viewed);
	g_autofree char *quality = quality_line(&viewed);

	emit_open(data->json, frame_view_name(view), '{');
	emit_text(data->json, "quality", quality);
	EMIT_INTEGERS(data->json, "node", id, 1, profile->rows.count + 1,
		      data->positions[node_of_stack[stacks[id]]]);
	emit_close(data->json, '}');
}

static void write_views(struct page_data *data, const struct profile *profile)
{
	if (!profile->unmanaged_stack)
		return;
	g_autofree uint32_t *node_of_stack = call_tree_add_stacks(data->tree, profile);
	emit_open(data->json, "views", '{');
	for (enum frame_view view = 0; view < VIEW_COUNT; view++)
		write_view(data, profile, node_of_stack, view);
	emit_close(data->json, '}');
}

/* Leaves the layer open. @recording is the profile of which @profile is a part, or the same. */
static void write_layer(struct page_data *data, const struct profile *recording,
			const struct profile *profile, const uint32_t *nodes)
{
	static const char *const units[] = {
		[UNIT_TIME] = "time", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count"
	};
	struct json_emitter *json = data->json;
	struct profile with_losses = *profile;
	with_losses.losses = recording->losses;
	with_losses.loss_counts = recording->loss_counts;
	with_losses.estimating_samples = recording->estimating_samples;
	g_autofree char *quality = quality_line(&with_losses);
	bool is_wall = recording->settings.mode == PROFD__V1__MODE__MODE_WALL;

	emit_open(json, NULL, '{');
	emit_text(json, "metric", profile->metric->name);
	emit_text(json, "title",
		  !metric_is_samples(profile->metric) ? profile->metric->title
		  : is_wall			      ? "Wall time"
						      : "CPU time");
	emit_text(json, "unit", units[profile->metric->unit]);
	emit_text(json, "counted", profile->metric->counted);
	emit_text(json, "quality", quality);
	emit_boolean(json, "hasLosses", profile_lost_of_metric(&with_losses));
	emit_boolean(json, "hasSplits", profile_has_splits(profile));
	EMIT_EACH(json, "contexts", id, 1, blob_table_count(&profile->contexts) + 1,
		  write_context(data, profile, id));
	size_t end = profile->rows.count + 1;
	EMIT_INTEGERS(json, "node", id, 1, end, data->positions[nodes[id]]);
	EMIT_INTEGERS(json, "context", id, 1, end,
		      (int64_t)(uint32_t)profile->rows.keys[id].wide - 1);
	EMIT_INTEGERS(json, "samples", id, 1, end,
		      (int64_t)profile_row(profile, id).amount.samples);
	EMIT_INTEGERS(json, "weight", id, 1, end, (int64_t)profile_row(profile, id).amount.weight);
	write_views(data, &with_losses);
	if (recording->finder)
		page_source_write(json, data->tree, recording, profile);
}

static void print_commands(const struct profile *profile, FILE *to)
{
	for (uint32_t id = 1; id <= profile->commands.count; id++) {
		struct profile_command command = profile_command(profile, id);
		g_autofree char *text = printable_new(command.text);
		fprintf(to, "%s  %7u  %s\n", id == 1 ? "\nCommands\n" : "", command.pid, text);
	}
}

static void print_about(const struct profile *profile, FILE *to)
{
	report_print_heading(profile, to);
	quality_print_inlining(profile, to);
	quality_print_truncation(profile, to);
	quality_print_unnamed(profile, 20, to);
	if (profile->shows_commands)
		print_commands(profile, to);
}

/* @before is NULL but in a comparison. */
static void write_texts(struct page_data *data, const struct profile *before,
			const struct profile *profile)
{
	g_autofree char *about = NULL;
	size_t size;
	FILE *text = open_memstream(&about, &size);
	if (before) {
		fputs("BEFORE\n", text);
		print_about(before, text);
		fputs("\nAFTER\n", text);
	}
	print_about(profile, text);
	fclose(text);
	emit_text(data->json, "about", about);
	emit_text(data->json, "frames", frame_view_name(profile->view));
	emit_integer(data->json, "noteCount",
		     (int64_t)profile->notes.count + (before ? before->notes.count : 0));
	const char *target = profile_string(profile, profile->settings.target);
	const char *earlier = before ? profile_string(before, before->settings.target) : target;
	g_autofree char *both = g_strconcat(earlier, " → ", target, NULL);
	emit_printable(data->json, "target", g_str_equal(earlier, target) ? target : both);
	EMIT_EACH(data->json, "strings", id, 0, blob_table_count(&data->tree->strings) + 1,
		  emit_printable(data->json, NULL, tree_string(data->tree, id)));
}

void page_data_of_profile(const struct profile *profile, struct json_emitter *sums,
			  struct json_emitter *times)
{
	g_autoptr(call_tree) tree = call_tree_new(true);
	const struct profile *layers[PROFILE_MAX_PARTS] = { profile };
	size_t count = profile->rows.count > 0 || page_freed_blocks(profile, profile);
	for (size_t i = 0; i < profile->part_count; i++)
		if (profile->parts[i] && (profile->parts[i]->total.weight ||
					  page_freed_blocks(profile, profile->parts[i])))
			layers[count++] = profile->parts[i];
	count = MAX(count, 1);
	uint32_t *nodes[PROFILE_MAX_PARTS];
	for (size_t i = 0; i < count; i++)
		nodes[i] = call_tree_add(tree, layers[i]);

	struct page_data data = { sums, tree, NULL };
	emit_open(sums, NULL, '{');
	write_tree(&data);
	emit_open(sums, "layers", '[');
	for (size_t i = 0; i < count; i++) {
		write_layer(&data, profile, layers[i], nodes[i]);
		emit_boolean(sums, "hasFreedBlocks", page_freed_blocks(profile, layers[i]));
		emit_close(sums, '}');
		g_free(nodes[i]);
	}
	emit_close(sums, ']');
	emit_boolean(sums, "hasTimes", !profile->foreign);
	page_warnings_of_profile(sums, profile);
	write_texts(&data, NULL, profile);
	emit_close(sums, '}');
	g_free(data.positions);
	page_times_write(times, profile, layers, count);
}

static void write_run(struct json_emitter *json, const struct comparison *comparison,
		      enum side side, guint index)
{
	const GArray *rows = runs_get(comparison->sides[side].runs, index)->rows;
	emit_open(json, NULL, '{');
	emit_real(json, "share", comparison_share_of_run(comparison, side, index));
	EMIT_INTEGERS(json, "row", i, 0, rows->len, g_array_index(rows, struct run_row, i).row - 1);
	EMIT_EACH(json, "weight", i, 0, rows->len,
		  emit_real(json, NULL, g_array_index(rows, struct run_row, i).weight));
	emit_close(json, '}');
}

void page_data_of_comparison(const struct comparison *comparison, const char *lengths,
			     struct json_emitter *sums)
{
	struct page_data data = { sums, comparison->tree, NULL };
	emit_open(sums, NULL, '{');
	write_tree(&data);
	emit_open(sums, "layers", '[');
	for (size_t i = 0; i < SIDE_COUNT; i++) {
		const struct comparison_side *side = &comparison->sides[i];
		write_layer(&data, side->profile, side->profile, side->nodes);
		emit_open(sums, "side", '{');
		emit_real(sums, "scale", side->scale);
		emit_real(sums, "capacity", side->capacity);
		emit_real(sums, "duration",
			  (double)side->profile->duration / MAX(side->profile->recording_count, 1));
		emit_real(sums, "tick", side->tick);
		guint run_count = comparison_run_count(comparison, i);
		EMIT_EACH(sums, "runs", run, 0, run_count > 1 ? run_count : 0,
			  write_run(sums, comparison, i, run));
		EMIT_EACH(sums, "variance", id, 1, side->profile->rows.count + 1,
			  emit_real(sums, NULL, side->variances[id]));
		emit_close(sums, '}');
		emit_close(sums, '}');
	}
	emit_close(sums, ']');
	emit_open(sums, "comparison", '{');
	emit_text(sums, "basis", basis_name(comparison->basis));
	emit_real(sums, "standardErrors", comparison->standard_errors);
	emit_integer(sums, "judgedCount", comparison->judged_count);
	emit_real(sums, "spreadOdds", SPREAD_ODDS);
	emit_real(sums, "leastFreedom", LEAST_FREEDOM);
	emit_real(sums, "timerError", TIMER_ERROR);
	emit_close(sums, '}');
	page_warnings_of_comparison(sums, comparison, lengths);
	write_texts(&data, comparison->sides[BEFORE].profile, comparison->sides[AFTER].profile);
	emit_close(sums, '}');
	g_free(data.positions);
}
