/* Trace Event JSON, for Perfetto and Chrome. Neither draws that format's own samples, so each
 * thread's stacks become nested slices. */
#include "analysis/export/formats.h"
#include "analysis/export/tracks.h"
#include "analysis/output/json_emitter.h"
#include "analysis/profile/call_tree.h"
#include "analysis/profile/foreign.h"
#include "analysis/report/quality.h"

#define MICROSECOND_DECIMALS 3
/* Marks do not nest with stacks, so they get a thread of their own. No real tid is this high. */
#define MARKS_TID_OFFSET (INT64_C(1) << 22)
/* Perfetto drops a deeper slice, and its end then closes an outer one of the same name. */
#define DEEPEST_SLICE 512
/* Of a deeper stack. A mark and the innermost frames follow. */
#define OUTER_SLICES 384
#define INNER_SLICES (DEEPEST_SLICE - OUTER_SLICES - 1)
/* No function has this number, so it stands for the mark. */
#define GAP_FUNCTION 0

struct trace {
	struct json_emitter *json;
	const struct profile *profile;
	const struct call_tree *tree;
	/* A tree whose values are functions, and each row's node in it. */
	struct key_table slices;
	uint32_t *row_nodes;
	int64_t origin;
	const struct track *track;
	/* The nodes whose slices have begun, outermost first, and those that are to be open next.
	 */
	GArray *open, *wanted;
};

static void begin_event(struct trace *trace, const char *phase, int64_t tid, int64_t time)
{
	emit_open(trace->json, NULL, '{');
	emit_literal(trace->json, "ph", phase);
	emit_integer(trace->json, "pid", trace->track->pid);
	emit_integer(trace->json, "tid", tid);
	emit_decimal(trace->json, "ts", time - trace->origin, MICROSECOND_DECIMALS);
}

static void write_name(struct trace *trace, const char *what, int64_t tid, const char *name)
{
	begin_event(trace, "\"M\"", tid, trace->origin);
	emit_text(trace->json, "name", what);
	emit_open(trace->json, "args", '{');
	emit_text(trace->json, "name", name);
	emit_close(trace->json, '}');
	emit_close(trace->json, '}');
}

static void describe_node(struct trace *trace, uint32_t node)
{
	uint32_t id = trace->slices.keys[node].wide;
	const struct tree_function *function =
		id == GAP_FUNCTION ? NULL : tree_function(trace->tree, id);
	emit_text(trace->json, "name",
		  function ? tree_string(trace->tree, function->name) : FRAMES_LEFT_OUT);
	emit_text(trace->json, "cat",
		  frame_kind_name(function ? function->kind
					   : PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED));
}

static void write_edge(struct trace *trace, const char *phase, uint32_t node, int64_t time)
{
	begin_event(trace, phase, trace->track->tid, time);
	describe_node(trace, node);
	emit_close(trace->json, '}');
}

/* Ends and begins slices until those of @node are open. */
static void move_to(struct trace *trace, uint32_t node, int64_t time)
{
	GArray *open = trace->open, *wanted = g_array_set_size(trace->wanted, 0);
	/* A caller's number is below its callees', so the two paths meet where they are equal. */
	for (uint32_t last;
	     (last = open->len ? g_array_index(open, uint32_t, open->len - 1) : 0) != node;) {
		if (last > node) {
			write_edge(trace, "\"E\"", last, time);
			g_array_set_size(open, open->len - 1);
		} else {
			g_array_append_val(wanted, node);
			node = trace->slices.keys[node].narrow;
		}
	}
	for (guint i = wanted->len; i-- > 0;) {
		write_edge(trace, "\"B\"", g_array_index(wanted, uint32_t, i), time);
		g_array_append_val(open, g_array_index(wanted, uint32_t, i));
	}
}

/* Each sample lasts exactly its weight. It joins the one before unless a whole period lies
 * between them, since a jittered timer leaves small gaps where the thread never paused. */
static void write_slices(struct trace *trace)
{
	const GPtrArray *moments = trace->track->moments;
	int64_t period = (int64_t)MIN(trace->profile->settings.period, INT64_MAX / 4),
		end = trace->origin;
	for (guint i = 0; i < moments->len && !encoder_has_failed(trace->json->encoder); i++) {
		const struct moment *moment = moments->pdata[i];
		int64_t weight = (int64_t)MIN(moment->weight, INT64_MAX / 4);
		if (moment->time - weight - end >= (i ? period : 0)) {
			move_to(trace, 0, end);
			end = moment->time - weight;
		}
		move_to(trace, trace->row_nodes[moment->row], end);
		end = MIN(end + weight, INT64_MAX / 2);
	}
	move_to(trace, 0, end);
}

/* Allocations, waits, throws and hits are instants, named for the function that made them. */
static void write_instants(struct trace *trace)
{
	const struct profile *profile = trace->profile;
	const char *key = profile->hits ? profile_unit_name(profile) : profile->metric->name;
	for (guint i = 0; i < trace->track->moments->len; i++) {
		const struct moment *moment = trace->track->moments->pdata[i];
		begin_event(trace, "\"i\"", trace->track->tid, moment->time);
		describe_node(trace, trace->row_nodes[moment->row]);
		emit_open(trace->json, "args", '{');
		emit_integer(trace->json, key, (int64_t)moment->weight);
		emit_close(trace->json, '}');
		emit_close(trace->json, '}');
	}
}

static void write_mark(struct trace *trace, const struct mark *mark)
{
	struct json_emitter *json = trace->json;
	if (mark->kind == MARK_COUNTER) {
		begin_event(trace, "\"C\"", mark->tid, mark->start);
		emit_open(json, "args", '{');
		emit_real(json, "value", mark->value);
		emit_close(json, '}');
	} else if (mark->kind == MARK_THROW) {
		begin_event(trace, "\"i\"", mark->tid + MARKS_TID_OFFSET, mark->start);
	} else {
		begin_event(trace, "\"X\"", mark->tid + MARKS_TID_OFFSET, mark->start);
		emit_decimal(json, "dur", mark->end - mark->start, MICROSECOND_DECIMALS);
		if (mark->is_unfinished)
			emit_literal(json, "args", "{\"unfinished\":true}");
	}
	emit_text(json, "name", profile_string(trace->profile, mark->name));
	emit_text(json, "cat", mark_kind_name(mark->kind));
	emit_close(json, '}');
}

static void write_track(struct trace *trace)
{
	const struct track *track = trace->track;
	write_name(trace, "thread_name", track->tid, track->name);
	(trace->profile->metric->events ? write_instants : write_slices)(trace);
	bool has_own_thread = false;
	for (guint i = 0; i < track->marks->len; i++) {
		const struct mark *mark = track->marks->pdata[i];
		has_own_thread |= mark->kind != MARK_COUNTER;
		write_mark(trace, mark);
	}
	g_autofree char *name = g_strdup_printf("%s %u: events", track->name, track->tid);
	if (has_own_thread)
		write_name(trace, "thread_name", track->tid + MARKS_TID_OFFSET, name);
}

static void write_command(struct json_emitter *json, struct profile_command command)
{
	g_autofree char *text = g_strdup_printf("pid %u: %s", command.pid, command.text);
	emit_text(json, NULL, text);
}

static void write_facts(struct json_emitter *json, const struct profile *profile)
{
	g_autofree char *quality = quality_line(profile);
	emit_open(json, "otherData", '{');
	emit_text(json, "target", profile_string(profile, profile->settings.target));
	emit_text(json, "host", profile_string(profile, profile->settings.host));
	emit_text(json, "mode", mode_name(profile->settings.mode));
	emit_text(json, "quality", quality);
	EMIT_EACH(json, "notes", id, 1, profile->notes.count + 1,
		  emit_text(json, NULL, profile_note(profile, id)));
	if (profile->shows_commands)
		EMIT_EACH(json, "commands", id, 1, profile->commands.count + 1,
			  write_command(json, profile_command(profile, id)));
	emit_close(json, '}');
}

/* What a node of the call tree becomes. Each is a node of the slices. */
struct cut {
	uint32_t depth, outer_slice;
	/* 0 for a node that is too deep, until a row needs it. */
	uint32_t slice;
};

static uint32_t add_deep_stack(struct trace *trace, uint32_t outer_slice, uint32_t node)
{
	uint32_t functions[INNER_SLICES];
	for (size_t i = 0; i < INNER_SLICES; i++, node = tree_node_parent(trace->tree, node))
		functions[i] = tree_node_function(trace->tree, node);
	uint32_t slice = key_table_intern_child(&trace->slices, outer_slice, GAP_FUNCTION);
	for (size_t i = INNER_SLICES; i-- > 0;)
		slice = key_table_intern_child(&trace->slices, slice, functions[i]);
	return slice;
}

/* Moves each row from its node in the call tree to one in the slices. */
static void limit_depth(struct trace *trace)
{
	const struct call_tree *tree = trace->tree;
	g_autofree struct cut *cuts = g_new0(struct cut, tree->nodes.count + 1);
	for (uint32_t node = 1; node <= tree->nodes.count; node++) {
		struct cut *cut = &cuts[node], parent = cuts[tree_node_parent(tree, node)];
		cut->depth = parent.depth + 1;
		if (cut->depth <= DEEPEST_SLICE)
			cut->slice = key_table_intern_child(&trace->slices, parent.slice,
							    tree_node_function(tree, node));
		cut->outer_slice = cut->depth <= OUTER_SLICES ? cut->slice : parent.outer_slice;
	}
	for (uint32_t row = 1; row <= trace->profile->rows.count; row++) {
		struct cut *cut = &cuts[trace->row_nodes[row]];
		if (!cut->slice && cut->depth)
			cut->slice = add_deep_stack(trace, cut->outer_slice, trace->row_nodes[row]);
		trace->row_nodes[row] = cut->slice;
	}
}

void trace_write(const struct profile *profile, struct encoder *encoder)
{
	g_auto(json_emitter) json = json_emitter_start(encoder);
	g_autoptr(call_tree) tree = call_tree_new(false);
	g_autofree uint32_t *row_nodes = call_tree_add(tree, profile);
	g_autoptr(GArray) tracks = tracks_new(profile);
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct trace trace = { .json = &json,
			       .profile = profile,
			       .tree = tree,
			       .row_nodes = row_nodes,
			       .origin = tracks_origin(tracks),
			       .open = open,
			       .wanted = wanted };
	key_table_init(&trace.slices);
	limit_depth(&trace);

	emit_open(&json, NULL, '{');
	emit_open(&json, "traceEvents", '[');
	for (guint i = 0; i < tracks->len; i++) {
		const struct track *track = trace.track = &g_array_index(tracks, struct track, i);
		if (i == 0 || track[-1].pid != track->pid)
			write_name(&trace, "process_name", track->pid, track->process_name);
		write_track(&trace);
	}
	emit_close(&json, ']');
	write_facts(&json, profile);
	emit_close(&json, '}');
	key_table_clear(&trace.slices);
}
