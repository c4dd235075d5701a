/* The tables and the JSON of `profd diff`. */
#include "analysis/report/changes.h"

#include <math.h>

#include "analysis/profile/foreign.h"
#include "analysis/report/json_fields.h"
#include "analysis/report/quality.h"
#include "analysis/report/report.h"
#include "base/text/printable.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

static const char *const side_keys[SIDE_COUNT] = { "before", "after" };

const char *basis_name(enum basis basis)
{
	static const char *const names[] = { "amount", "rate", "share" };
	return names[basis];
}

static struct figure signed_share(double part, double whole)
{
	struct figure figure = { "new" };
	if (whole > 0 || part == 0)
		g_snprintf(figure.text, sizeof(figure.text), "%+.2f%%",
			   whole > 0 ? 100 * part / whole : 0);
	return figure;
}

struct figure figure_change(struct change change)
{
	return signed_share(change_size(change), change.before);
}

static const char *verdict(struct change change)
{
	return change_is_noise(change) ? "noise" : change_size(change) > 0 ? "worse" : "better";
}

static struct figure figure_scaled(const struct comparison *comparison, double weight)
{
	return figure_weight(comparison->sides[AFTER].profile,
			     (uint64_t)MIN(round(weight), (double)PROFILE_MAX_SUM));
}

static void print_side(const char *title, const struct profile *profile, FILE *to)
{
	g_autofree char *target = printable_new(profile_string(profile, profile->settings.target));
	g_autofree char *start = g_utf8_substring(target, 0, MIN(g_utf8_strlen(target, -1), 100));
	field_print(to, title, "%s", start);
	g_autofree char *quality = quality_line(profile);
	g_autoptr(GString) total = g_string_new(NULL);
	if (profile->foreign || profile->hits)
		g_string_printf(total, "%s: ", profile->metric->name);
	g_string_append(total, figure_weight(profile, profile->total.weight).text);
	if (profile->duration || !profile->foreign)
		g_string_append_printf(total, " in %s", figure_time(profile->duration).text);
	field_print(to, "", "%s; %s", total->str, quality);
	quality_print_bare_notes(profile, 10, to);
}

static void print_whole(const struct comparison *comparison, FILE *to)
{
	struct change whole = comparison->whole;
	if (comparison_freedom(comparison))
		field_print(to, "Runs", "%u before and %u after; the noise includes their spread",
			    comparison_run_count(comparison, BEFORE),
			    comparison_run_count(comparison, AFTER));
	if (whole.outlier_count)
		field_print(to, "Outliers", "%u of the runs, counted as the median of their side",
			    whole.outlier_count);
	if (comparison->basis != BASIS_AMOUNT || comparison->sides[BEFORE].scale != 1)
		fprintf(to, "%-10sby %s, so BEFORE counts %.3g times\n", "Compared",
			basis_name(comparison->basis), comparison->sides[BEFORE].scale);
	if (comparison->basis != BASIS_SHARE)
		fprintf(to, "%-10s%s, %s (noise is up to %s)\n", "Change",
			figure_change(whole).text,
			change_is_noise(whole) ? "within noise" : verdict(whole),
			figure_scaled(comparison, whole.noise).text);
}

static void print_functions(struct comparison *comparison, bool by_total, guint limit, FILE *to)
{
	comparison_sort(comparison, by_total);
	g_autoptr(table) table =
		table_new(">Impact|?>Change|>Before|>After|Verdict|?Module|Function");
	guint shown = 0;
	for (guint i = 0; i < comparison->functions->len && shown < limit; i++) {
		const struct function_change *row =
			&g_array_index(comparison->functions, struct function_change, i);
		const struct tree_function *function =
			tree_function(comparison->tree, row->function);
		struct change change = by_total ? row->total : row->self;
		if (change.before == 0 && change.after == 0)
			continue;
		shown++;
		table_add(table, signed_share(change_size(change), comparison->whole.before).text);
		table_add(table, figure_change(change).text);
		table_add(table, figure_scaled(comparison, change.before).text);
		table_add(table, figure_scaled(comparison, change.after).text);
		table_add(table, verdict(change));
		table_add_module(table, tree_string(comparison->tree, function->module));
		table_add(table, tree_string(comparison->tree, function->name));
	}
	if (!shown)
		return;
	fputs(by_total ? "\nFunctions with their callees\n" : "\nFunctions by themselves\n", to);
	table_print(table, to);
}

void changes_print_text(struct comparison *comparison, guint limit, FILE *to)
{
	print_side("Before", comparison->sides[BEFORE].profile, to);
	print_side("After", comparison->sides[AFTER].profile, to);
	print_whole(comparison, to);
	print_functions(comparison, false, limit, to);
	print_functions(comparison, true, limit, to);
}

static void set_change(json_object *parent, const char *key, struct change change)
{
	json_object *object = set_child(parent, key, json_object_new_object());
	set_real(object, "before", change.before);
	set_real(object, "after", change.after);
	set_real(object, "noise", change.noise);
	set_text(object, "verdict", verdict(change));
}

static void set_side(json_object *parent, const char *key, const struct comparison_side *side)
{
	const struct profile *profile = side->profile;
	json_object *object = set_child(parent, key, json_object_new_object());
	set_text(object, "target", profile_string(profile, profile->settings.target));
	set_number(object, "duration", profile->duration);
	set_number(object, "samples", profile->total.samples);
	set_number(object, "weight", profile->total.weight);
	set_number(object, "lost_samples",
		   profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES));
	set_number(object, "lost_events",
		   profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS));
	set_real(object, "scale", side->scale);
	json_object *notes = set_child(object, "notes", json_object_new_array());
	for (uint32_t id = 1; id <= profile->notes.count; id++)
		json_object_array_add(notes, json_object_new_string(profile_note(profile, id)));
}

static const char *plain_name(const struct call_tree *tree, const struct tree_function *function)
{
	return tree_string(tree, function->numbered_name ?: function->name);
}

static json_object *describe_gate(const struct call_tree *tree, const struct gate *gate)
{
	json_object *object = json_object_new_object();
	set_real(object, "limit", gate->limit);
	set_child(object, "passed", allocated(json_object_new_boolean(!gate->has_failed)));
	const struct tree_function *function = gate->function;
	set_child(object, "function",
		  function ? allocated(json_object_new_string(plain_name(tree, function))) : NULL);
	return object;
}

void changes_print_json(struct comparison *comparison, const struct gate *gate, guint limit,
			FILE *to)
{
	json_object *report = json_object_new_object();
	set_text(report, "metric", comparison->sides[AFTER].profile->metric->name);
	set_text(report, "unit", profile_unit_name(comparison->sides[AFTER].profile));
	set_text(report, "by", basis_name(comparison->basis));
	json_object *runs = set_child(report, "runs", json_object_new_object());
	for (size_t i = 0; i < SIDE_COUNT; i++) {
		set_number(runs, side_keys[i], comparison_run_count(comparison, i));
		set_side(report, side_keys[i], &comparison->sides[i]);
	}
	set_change(report, "whole", comparison->whole);
	set_child(report, "gate", gate ? describe_gate(comparison->tree, gate) : NULL);

	comparison_sort(comparison, false);
	json_object *rows = set_child(report, "functions", json_object_new_array());
	for (guint i = 0; i < MIN(comparison->functions->len, limit); i++) {
		const struct function_change *change =
			&g_array_index(comparison->functions, struct function_change, i);
		const struct tree_function *function =
			tree_function(comparison->tree, change->function);
		json_object *row = add_row(rows);
		set_text(row, "name", plain_name(comparison->tree, function));
		set_child(row, "matched_by_number",
			  allocated(json_object_new_boolean(function->numbered_name != 0)));
		set_text(row, "module", tree_string(comparison->tree, function->module));
		set_text(row, "kind", frame_kind_name(function->kind));
		set_change(row, "self", change->self);
		set_change(row, "total", change->total);
	}
	print_and_free(report, to);
}
