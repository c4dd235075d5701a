/* profd diff: shows what changed between two profiles, and can fail if too much did. */
#include <math.h>
#include <signal.h>

#include "analysis/export/formats.h"
#include "analysis/profile/foreign.h"
#include "analysis/profile/row_views.h"
#include "analysis/report/changes.h"
#include "analysis/viewer/page.h"
#include "base/text/messages.h"
#include "base/text/printable.h"
#include "base/text/values.h"
#include "daemon/cli/browser.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/input.h"
#include "stacks/symbols/demangler.h"
#include "stacks/symbols/spelling.h"

#define DEFAULT_TEXT_LIMIT 10
#define SEPARATOR "vs"
/* Lengths that differ by this factor suggest two windows on a server, not two runs of one job. */
#define UNLIKE_LENGTHS 1.8

typedef struct diff_request {
	/* As typed. */
	char *page_path, *basis_text, *limit_text, *gate_text;
	gboolean as_json, includes_arguments, opens;

	/* An enum basis. */
	int basis;
	guint limit;
	/* A share; negative where there is no gate. */
	double gate;
} diff_request;

static void diff_request_clear(struct diff_request *request)
{
	g_free(request->page_path);
	g_free(request->basis_text);
	g_free(request->limit_text);
	g_free(request->gate_text);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(diff_request, diff_request_clear)

static gboolean parse_gate(const char *text, double *share, GError **error)
{
	char *end;
	*share = g_ascii_strtod(text, &end) / 100;
	g_autofree char *rest = g_strstrip(g_strdup(end));
	if (end != text && *share >= 0 && isfinite(*share) && (!*rest || g_str_equal(rest, "%")))
		return TRUE;
	return usage_fail(error,
			  "--fail-above cannot be \"%s\".\nGive a percentage, as in 5 or 2.5%%.",
			  text);
}

static gboolean parse_values(struct diff_request *request, GError **error)
{
	static const struct choice bases[] = {
		{ "amount", BASIS_AMOUNT }, { "rate", BASIS_RATE }, { "share", BASIS_SHARE }, { 0 }
	};
	request->limit = request->as_json ? G_MAXUINT : DEFAULT_TEXT_LIMIT;
	request->gate = -1;
	if (request->as_json && path_names_standard_output(request->page_path))
		return usage_fail(error, "--json and the page cannot share standard output.\n"
					 "Give -o a file's name, or leave out --json.");
	return value_parse_choice("--by", request->basis_text, bases, &request->basis, error) &&
	       (!request->limit_text ||
		value_parse_limit(request->limit_text, &request->limit, error)) &&
	       (!request->gate_text || parse_gate(request->gate_text, &request->gate, error));
}

/* Each side gets an array of its own. */
static gboolean split_paths(char **paths, GStrv *before, GStrv *after, GError **error)
{
	guint count = paths ? g_strv_length(paths) : 0, separator = 0;
	while (separator < count && !g_str_equal(paths[separator], SEPARATOR))
		separator++;
	bool is_pair = count == 2 && separator == count;
	if (!is_pair && (separator == 0 || separator + 1 >= count))
		return usage_fail(
			error, "diff needs a recording from before and one from after.\n"
			       "Give two files, or several as in `profd diff old/*.profd " SEPARATOR
			       " new/*.profd`.");
	guint before_count = is_pair ? 1 : separator;
	*before = g_new0(char *, before_count + 1);
	for (guint i = 0; i < before_count; i++)
		(*before)[i] = g_strdup(paths[i]);
	*after = g_strdupv(paths + before_count + !is_pair);
	return TRUE;
}

static struct destination *open_page(const struct diff_request *request, const struct input *input,
				     GError **error)
{
	const char *path = request->page_path;
	const struct format *format = format_choose(NULL, path, "html", NULL);
	if (!format || format->write != page_write) {
		(void)usage_fail(error,
				 "diff writes only HTML, which \"%s\" does not look like.\n"
				 "End the name in .html, or send the tables to a file with >.",
				 path);
		return NULL;
	}
	g_autoptr(destination) destination = format_open(format, path, DESTINATION_BY_UMASK, error);
	return destination && input_check_spared(input, destination, error) &&
			       (!request->opens || browser_check_output(format, destination, error))
		       ? g_steal_pointer(&destination)
		       : NULL;
}

static struct profile *load_side(struct input *input, char **paths, struct runs *runs,
				 GError **error)
{
	input->runs = runs;
	g_strfreev(input->paths);
	input->paths = g_strdupv(paths);
	input->filter->times_events = true;
	if (!input_load(input, PROFILE_WHOLE, error))
		return NULL;
	input_suggest_metric(input);
	return g_steal_pointer(&input->profile);
}

/* Events that were asked for and never came are a true answer, and so are blocks all freed. */
static bool lacks_events(const struct profile *profile)
{
	if (profile->asking_count == profile->recording_count)
		return false;
	/* A run that did not ask would count as one without events. */
	if (profile->asking_count)
		return true;
	if (profile->metric == &metrics[METRIC_LIVE_BYTES])
		return !profile_part(profile, METRIC_ALLOC_BYTES)->recorded.samples;
	return profile->metric->events && !profile->recorded.samples;
}

/* Where a side is another tool's profile. */
static gboolean check_measures(const struct profile *before, const struct profile *after,
			       const struct diff_request *request, GError **error)
{
	if (!g_str_equal(profile_sample_type(before), profile_sample_type(after)) ||
	    !g_str_equal(profile_unit_name(before), profile_unit_name(after)))
		return file_fail(G_FILE_ERROR_FAILED, error,
				 "one side measures %s (%s) and the other %s (%s).\n"
				 "Choose one measure with --sample-type or --metric, or export "
				 "both sides to one format.",
				 profile_sample_type(before), profile_unit_name(before),
				 profile_sample_type(after), profile_unit_name(after));
	return request->basis != BASIS_RATE || (before->duration && after->duration) ||
	       file_fail(G_FILE_ERROR_FAILED, error,
			 "--by rate needs each side's duration, and one side's file does not give "
			 "it.\n"
			 "Compare --by amount or --by share.");
}

static gboolean check_alike(const struct profile *before, const struct profile *after,
			    const struct diff_request *request, GError **error)
{
	bool has_foreign = before->foreign || after->foreign;
	if (has_foreign && !check_measures(before, after, request, error))
		return FALSE;
	if (!has_foreign && !g_str_equal(before->metric->name, after->metric->name))
		return file_fail(G_FILE_ERROR_FAILED, error,
				 "one side measures %s and the other %s.\n"
				 "Choose one that both have with --metric.",
				 before->metric->name, after->metric->name);
	if (!has_foreign && !before->metric->events &&
	    before->settings.mode != after->settings.mode)
		return file_fail(
			G_FILE_ERROR_FAILED, error,
			"one side was recorded in %s mode and the other in %s mode, so their "
			"times measure different things.\n"
			"Record both with the same --mode.",
			mode_name(before->settings.mode), mode_name(after->settings.mode));
	if (request->gate >= 0 && (lacks_events(before) || lacks_events(after)))
		return file_fail(G_FILE_ERROR_FAILED, error,
				 "--fail-above cannot judge a recording that did not ask for %s.\n"
				 "Record both sides with `-e %s`, or compare without --fail-above.",
				 before->metric->counted, before->metric->events);
	return TRUE;
}

/* A run that failed early must not pass for a fast one. */
static gboolean check_runs(const struct profile *profile, const struct runs *runs, char **paths,
			   GError **error)
{
	for (guint i = 0; !profile->metric->events && i < runs->each->len; i++)
		if (runs_get(runs, i)->weight <= 0)
			return file_fail(G_FILE_ERROR_FAILED, error,
					 "--fail-above cannot judge %s, a run without samples.\n"
					 "Record it again, leave it out, or widen the filters.",
					 paths[i]);
	return TRUE;
}

/* NULL if there is nothing to warn of. */
static char *warn_of_lengths(const struct comparison *comparison,
			     const struct diff_request *request)
{
	uint64_t lengths[SIDE_COUNT];
	for (size_t i = 0; i < SIDE_COUNT; i++) {
		const struct profile *profile = comparison->sides[i].profile;
		if (profile->foreign && !profile->duration)
			return NULL;
		lengths[i] = profile->duration / comparison_run_count(comparison, i);
	}
	double ratio = (double)MAX(lengths[BEFORE], lengths[AFTER]) /
		       (double)MAX(MIN(lengths[BEFORE], lengths[AFTER]), 1);
	if (request->basis_text || ratio <= UNLIKE_LENGTHS)
		return NULL;
	char *warning =
		g_strdup_printf("one side lasted %s and the other %s%s.\nUnless both did the "
				"same work, compare --by rate or --by share.",
				figure_time(lengths[BEFORE]).text, figure_time(lengths[AFTER]).text,
				comparison_freedom(comparison) ? " a run" : "");
	message_print("%s", warning);
	return warning;
}

/* Blames a function's own code if it can, else a function with its callees, else the whole.
 * The kernel counts only towards its callers, since other programs cause interrupts too. */
static struct gate judge(struct comparison *comparison, double share)
{
	for (int by_total = false; by_total <= true; by_total++) {
		comparison_sort(comparison, by_total);
		for (guint i = 0; i < comparison->functions->len; i++) {
			const struct function_change *row =
				&g_array_index(comparison->functions, struct function_change, i);
			struct change change = by_total ? row->total : row->self;
			const struct tree_function *function =
				tree_function(comparison->tree, row->function);
			if (function->kind != PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL &&
			    comparison_exceeds(comparison, change, share))
				return (struct gate){
					.limit = share,
					.has_failed = true,
					.function = function,
					.is_with_callees = by_total,
					.change = change,
				};
		}
	}
	return (struct gate){
		.limit = share,
		.has_failed = comparison_exceeds(comparison, comparison->whole, share),
		.change = comparison->whole,
	};
}

/* A gate that noise has blinded must not pass in silence. */
static void warn_of_spread(const struct comparison *comparison, double limit)
{
	struct change whole = comparison->whole;
	if (comparison_freedom(comparison) && whole.before > 0 &&
	    whole.noise > limit * whole.before)
		message_print(
			"these runs cannot show a growth of the whole by less than %.1f%%.\n"
			"For a finer gate, give more or longer runs, or use a quieter machine.",
			100 * whole.noise / whole.before);
}

static int fail_gate(const struct comparison *comparison, const struct gate *gate)
{
	const struct call_tree *tree = comparison->tree;
	g_autofree char *name = printable_new(
		gate->function ? tree_string(tree, gate->function->name) : "the whole");
	message_print("%.200s%s is worse than --fail-above %g allows: %s.%s", name,
		      gate->is_with_callees ? ", with its callees," : "", 100 * gate->limit,
		      figure_change(gate->change).text,
		      comparison_freedom(comparison)
			      ? ""
			      : "\nOne run a side cannot tell that from a busy machine. If in "
				"doubt, give five: old/*.profd " SEPARATOR " new/*.profd.");
	return EXIT_FAILED;
}

static gboolean write_page(const struct comparison *comparison, bool includes_arguments,
			   const char *lengths, struct destination *destination, GError **error)
{
	signal(SIGXFSZ, SIG_IGN);
	g_autoptr(encoder) encoder = encoder_new(destination, COMPRESSION_NONE);
	page_write_comparison(comparison, includes_arguments, lengths, encoder);
	return encoder_finish(encoder, error);
}

/* Stored recordings may have D, Ada and OCaml mangled, and lambdas as unnamed types. */
static char *respell(const char *name, void *demangler)
{
	GString *text = g_string_new(demangle_function(demangler, name, true).name);
	g_string_replace(text, UNNAMED_TYPE "::operator()", LAMBDA_TYPE "::operator()", 0);
	return g_string_free(text, FALSE);
}

static int compare(struct input *input, const struct diff_request *request)
{
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) before_paths = NULL;
	g_auto(GStrv) after_paths = NULL;
	g_autoptr(destination) page = NULL;
	if (!split_paths(input->paths, &before_paths, &after_paths, &error) ||
	    (request->page_path && !(page = open_page(request, input, &error))))
		return message_fail(error);
	input->filter->frames.keeps_other_views = page || request->opens;
	g_autoptr(runs) earlier_runs = runs_new();
	g_autoptr(runs) later_runs = runs_new();
	g_autoptr(profile) before = load_side(input, before_paths, earlier_runs, &error);
	g_autoptr(profile) after =
		before ? load_side(input, after_paths, later_runs, &error) : NULL;
	if (!after || !check_alike(before, after, request, &error))
		return message_fail(error);
	bool has_gate = request->gate >= 0;
	if (has_gate && (!check_runs(before, earlier_runs, before_paths, &error) ||
			 !check_runs(after, later_runs, after_paths, &error)))
		return message_fail(error);

	input_warn_of_idle_globs(input);
	if (profile_has_views(before) != profile_has_views(after))
		profile_complete_views(profile_has_views(before) ? after : before);
	g_autoptr(demangler) demangler = demangler_new();
	namesakes_align(before, after, &(struct respeller){ respell, demangler });
	g_autoptr(comparison) comparison = comparison_new(
		before, after, (const struct runs *[]){ earlier_runs, later_runs }, request->basis);
	g_autofree char *lengths = warn_of_lengths(comparison, request);
	if ((request->opens && !page && !(page = browser_create_page(&error))) ||
	    (page && !write_page(comparison, request->includes_arguments, lengths, page, &error)))
		return message_fail(error);
	if (request->opens)
		browser_show(destination_name(page));
	struct gate gate = has_gate ? judge(comparison, request->gate) : (struct gate){ 0 };
	if (request->as_json)
		changes_print_json(comparison, has_gate ? &gate : NULL, request->limit, stdout);
	else if (!path_names_standard_output(request->page_path))
		changes_print_text(comparison, request->limit, stdout);
	int status = message_finish_output("comparison");
	if (has_gate && !gate.has_failed)
		warn_of_spread(comparison, gate.limit);
	return gate.has_failed ? fail_gate(comparison, &gate) : status;
}

int command_diff(int argc, char **argv)
{
	g_auto(diff_request) request = { 0 };
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "output", 'o', 0, text, &request.page_path,
		  "Also write a differential flame graph", "FILE.html" },
		OPEN_OPTION(&request.opens),
		INCLUDE_ARGS_OPTION(&request.includes_arguments),
		{ "fail-above", 0, 0, text, &request.gate_text,
		  "Exit with 1 if the whole or a function grew by more", "PERCENT" },
		{ "by", 0, 0, text, &request.basis_text,
		  "Compare amounts (default), amounts a second, or shares", "amount|rate|share" },
		{ "limit", 'n', 0, text, &request.limit_text,
		  "Rows in each table (default: 10, and all in JSON)", "N|all" },
		{ "json", 0, 0, G_OPTION_ARG_NONE, &request.as_json, "Print one JSON object",
		  NULL },
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	g_autoptr(input) input = input_parse_operands(
		argv, "BEFORE AFTER",
		"Show what got slower or faster. - is standard input.\n"
		"For several runs a side, put the word " SEPARATOR
		" between the sides: a change must then\nexceed the spread between runs. A file "
		"may also be a pprof profile or folded stacks.",
		entries, &error);
	if (!input || !parse_values(&request, &error))
		return message_fail(error);
	return compare(input, &request);
}
