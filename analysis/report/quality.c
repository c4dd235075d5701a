/* The quality line, and the causes behind each of its figures. */
#include "analysis/report/quality.h"

#include <string.h>

#include "analysis/profile/name_coverage.h"
#include "analysis/profile/runtime_time.h"
#include "analysis/report/foreign_text.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

/* A mapping below this share of the frames and of the self weight is not worth a line. */
#define MIN_UNNAMED_SHARE 0.001

static const char *self_weight_name(const struct profile *profile)
{
	static const char *const names[] = {
		[UNIT_TIME] = "self time", [UNIT_BYTES] = "self bytes", [UNIT_COUNT] = "self count"
	};
	return names[profile->metric->unit];
}

static void add_doubts_of_hits(GString *line, const struct profile *profile)
{
	const struct hit_metric *metric = profile->hits;
	if (metric->is_sampled)
		g_string_append(line, ", sampled");
	if (metric->without_stack)
		g_string_append_printf(
			line, ", %s without a stack",
			figure_share(metric->without_stack, profile->total.weight).text);
	if (hit_metric_is_multiplexed(metric))
		g_string_append_printf(
			line, ", multiplexed and scaled up from %s",
			figure_share(metric->time_running, metric->time_enabled).text);
}

char *quality_line(const struct profile *profile)
{
	if (profile->foreign)
		return foreign_quality_line(profile);
	uint64_t samples = profile->total.samples;
	struct name_coverage frames = profile_name_coverage(profile),
			     self = name_coverage_of_self(profile, NULL);
	const char *counted = profile->metric->counted;
	GString *line = g_string_new(NULL);
	g_string_printf(line, "%s %.*s, ", figure_count(samples).text,
			(int)strlen(counted) - (samples == 1), counted);
	if (samples)
		g_string_append_printf(
			line, "%s whole, %s named, ",
			figure_share(samples - profile_truncated_samples(profile), samples).text,
			figure_share(frames.named, frames.named + frames.unnamed).text);
	g_string_append_printf(line, "%s lost", figure_count(profile_lost_of_metric(profile)).text);
	uint64_t missed = profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_CPU_NANOSECONDS);
	if (missed && !profile->metric->events)
		g_string_append_printf(line, ", %s unsampled", figure_time(missed).text);
	if (self.unnamed > 0)
		g_string_append_printf(line, ", %s of %s unnamed",
				       figure_share(self.unnamed, self.named + self.unnamed).text,
				       self_weight_name(profile));
	if (profile_is_estimate(profile))
		g_string_append(line, ", small blocks estimated");
	if (profile->hits)
		add_doubts_of_hits(line, profile);
	return g_string_free(line, FALSE);
}

void quality_print_line(const struct profile *profile, const char *lead, FILE *to)
{
	g_autofree char *line = quality_line(profile);
	wrap_print(to, lead, MIN(strlen(lead), FIELD_WIDTH), "%s", line);
}

char *quality_guess_note(const struct profile *profile)
{
	struct guessed_weight guessed = sum_guessed_weight(profile);
	if (!guessed.all)
		return NULL;
	return g_strdup_printf(
		"for %s of the %s, the innermost inlined %s and its line are only the %s best "
		"guess.\nThe compiled %s that holds it is certain.%s",
		figure_share(guessed.all, profile->total.weight).text, self_weight_name(profile),
		guessed.in_java ? "method" : "function", guessed.in_java ? "JVM's" : "runtime's",
		guessed.in_java ? "method" : "function",
		guessed.in_java
			? "\nFor exact inlining, start Java with -XX:+UnlockDiagnosticVMOptions "
			  "-XX:+DebugNonSafepoints."
			: "");
}

void quality_print_notes(const struct profile *profile, uint32_t skipped, FILE *to)
{
	g_autofree char *guess = quality_guess_note(profile);
	if (guess || skipped < profile->notes.count)
		fputs("\nNotes\n", to);
	for (uint32_t id = skipped + 1; id <= profile->notes.count; id++)
		wrap_print(to, "  ", 4, "%s", profile_note(profile, id));
	if (guess)
		wrap_print(to, "  ", 4, "%s", guess);
}

void quality_print_bare_notes(const struct profile *profile, int indent, FILE *to)
{
	g_autofree char *guess = quality_guess_note(profile);
	g_autofree char *lead = g_strdup_printf("%*sNote: ", indent, "");
	for (uint32_t id = 1; id <= profile->notes.count + (guess != NULL); id++)
		wrap_print(to, lead, strlen(lead), "%s",
			   id > profile->notes.count ? guess : profile_note(profile, id));
}

/* The runtime whose frames have names and are of that kind; NULL if none has any. */
static const char *find_runtime(const struct profile *profile, bool are_interpreted)
{
	static const char *const titles[][2] = { { "[python]", "Python" },
						 { "[java]", "the JVM" },
						 { "[javascript]", "V8" } };
	const char *found = NULL, *const any = "the runtime";
	for (uint32_t id = 1; id <= blob_table_count(&profile->frames); id++) {
		const struct profile_frame *frame = profile_frame(profile, id);
		if (frame->source != NAME_FROM_RUNTIME ||
		    (frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED) !=
			    are_interpreted)
			continue;
		const char *path =
			profile_string(profile, profile_mapping(profile, frame->mapping)->path);
		const char *title = any;
		for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
			title = g_str_equal(path, titles[i][0]) ? titles[i][1] : title;
		found = !found || found == title ? title : any;
	}
	return found;
}

void quality_print_inlining(const struct profile *profile, FILE *to)
{
	if (find_runtime(profile, false))
		wrap_print(to, "\n", 0,
			   "A compiled method's self share includes what its runtime has inlined "
			   "without telling.");
	const char *runtime = find_runtime(profile, true);
	if (profile->view == VIEW_MIXED && !profile->metric->events && runtime)
		wrap_print(to, "\n", 0,
			   "Self time includes %s's work for a function. See that apart with "
			   "--frames all.",
			   runtime);
}

void quality_print_losses(const struct profile *profile, FILE *to)
{
	if (!profile->losses.count)
		return;
	g_autoptr(table) table = table_new(">Lost|What|~Cause");
	for (uint32_t id = 1; id <= profile->losses.count; id++) {
		struct profile_loss loss = profile_loss(profile, id);
		bool is_time = loss.unit == PROFD__V1__LOSS_UNIT__LOSS_UNIT_CPU_NANOSECONDS;
		table_add(table, (is_time ? figure_time : figure_count)(loss.count).text);
		table_add(table, loss_unit_term(loss.unit).text);
		table_add(table, profile_string(profile, loss.cause));
	}
	fputs("\nLosses\n", to);
	table_print(table, to);
}

void quality_print_truncation(const struct profile *profile, FILE *to)
{
	if (!profile_truncated_samples(profile))
		return;
	wrap_print(to, "\n", 0, "Stacks that missed their root, as a share of samples");
	for (uint32_t cause = 0; cause < TRUNCATION_COUNT; cause++) {
		uint64_t samples = profile->truncated_samples[cause];
		if (!samples)
			continue;
		g_autofree char *lead = g_strdup_printf(
			"  %7s  ", figure_share(samples, profile->total.samples).text);
		wrap_print(to, lead, strlen(lead), "%s", truncation_term(cause).text);
	}
}

static const char *explain_no_name(const char *path)
{
	if (g_str_equal(path, "[python]"))
		return "Python's frames could not be read there";
	if (g_str_equal(path, "[java]"))
		return "Java's frames could not be read there";
	if (g_str_equal(path, "[javascript]"))
		return "JavaScript's frames could not be read there";
	return g_str_equal(path, "[jit]") ? "its runtime gave no name for it"
					  : "no symbols for these places";
}

void quality_print_unnamed(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = rank_unnamed_code(profile);
	bool lacks_symbols = false;
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct unnamed_code *code = &g_array_index(ranking, struct unnamed_code, i);
		if (MAX(code->share, code->self_share) < MIN_UNNAMED_SHARE)
			break;
		const struct profile_mapping *mapping = profile_mapping(profile, code->mapping);
		g_autofree char *path = printable_new(profile_string(profile, mapping->path));
		if (!i)
			wrap_print(to, "\n", 0, "Unnamed code, as a share of %s and of frames",
				   self_weight_name(profile));
		g_autofree char *lead =
			g_strdup_printf("  %7s  %7s  ", figure_share(code->self_share, 1).text,
					figure_share(code->share, 1).text);
		wrap_print(to, lead, strlen(lead) + 2, "%s: %s",
			   *path ? path : "outside any known file",
			   mapping->problem ? profile_string(profile, mapping->problem)
					    : explain_no_name(path));
		lacks_symbols |= !mapping->problem && path[0] == '/';
	}
	if (lacks_symbols)
		hint_print(to, "For names, add --symbols DIR with the debug files or unstripped "
			       "programs in DIR, or record again with DEBUGINFOD_URLS set.");
}
