/* Joins stacks in the log's own segment, so that filters and views treat them as any other. */
#include "analysis/profile/blame/chains.h"

#include "analysis/profile/arguments.h"
#include "analysis/profile/blame/wait_index.h"
#include "analysis/profile/blame_markers.h"
#include "proto/stream_format.h"

/* A pool of idle threads would each get a copy of all that their waker did. So past this many ticks
 * of long waits, a random one stands for several. */
#define MOST_FOLLOWED_TICKS (1u << 17)
#define MOST_JOINED_FRAMES (1u << 23)
#define LONGEST_NAME 255

struct chains {
	struct wait_log *log;
	struct wait_index *index;
	struct tallies tallies;
	uint32_t marker_mapping;
	/* Each key has a number in the array beside it: a waker's marker frame, and the stack
	 * that one stack makes on top of another. */
	struct key_table wakers, joints;
	GArray *markers, *joined_stacks, *path;
	size_t joined_frames;
	GRand *random;
};

/* A marker is a function's name, which exports share as it is. So it never has arguments. */
static char *describe(const char *command, const char *process, const char *thread, bool is_sibling)
{
	g_autofree char *short_process = g_strndup(process, LONGEST_NAME);
	g_autofree char *short_thread = g_strndup(thread, LONGEST_NAME);
	struct arguments *arguments = arguments_of_command(command);
	g_autofree char *program = arguments_hide_in_process(arguments, short_process);
	g_autofree char *name = arguments_hide_in_thread(arguments, short_process, short_thread);
	arguments_free(arguments);
	if (is_sibling)
		return g_strconcat("thread ", name, NULL);
	return g_str_equal(program, name) ? g_steal_pointer(&name)
					  : g_strconcat(program, ", thread ", name, NULL);
}

static char *describe_waker(const struct segment *segment, struct stream_waker waker,
			    bool is_sibling)
{
	const struct segment_thread *thread = SEGMENT_ENTRY(segment, thread, waker.thread);
	const struct segment_process *process = segment_process_of(segment, thread);
	if (waker.kind == WAKER(THREAD))
		return describe(process->command, process->name, thread->name, is_sibling);
	const char *name = segment_string(segment, waker.name);
	g_autofree char *program = describe("", name, name, false);
	return g_strconcat(program, ", not recorded", NULL);
}

static char *name_marker(const struct segment *segment, struct stream_waker waker, bool is_sibling)
{
	static const char *const causes[WAKER_KIND_LIMIT] = {
		[WAKER(TIMER)] = "a timer",
		[WAKER(DISK)] = "the disk",
		[WAKER(NETWORK)] = "the network",
		[WAKER(INTERRUPT)] = "an interrupt",
		[WAKER_CPU] = "a CPU",
	};
	if (waker.kind == WAKER(UNKNOWN))
		return g_strdup("[waker not known]");
	if (waker.kind == WAKER_NONE_YET)
		return g_strdup("[waker not known: still waiting at the end]");
	g_autofree char *who =
		g_strdup(causes[waker.kind]) ?: describe_waker(segment, waker, is_sibling);
	return g_strconcat(BLAME_PREFIX, who, "]", NULL);
}

static uint32_t find_marker(struct chains *chains, struct stream_waker waker, uint32_t waiter)
{
	if (waker.kind == WAKER(ALARM))
		waker.kind = WAKER(TIMER);
	bool is_sibling = wait_index_process(chains->index, waker.thread) ==
			  wait_index_process(chains->index, waiter);
	struct key key = { waker.kind == WAKER(OUTSIDER) ? (uint64_t)waker.name << 32 | waker.pid
							 : waker.thread,
			   waker.kind << 1 | is_sibling };
	uint32_t *marker = ARRAY_ENTRY(chains->markers, uint32_t,
				       key_table_intern(&chains->wakers, key, NULL));
	if (*marker)
		return *marker;
	struct stream_writer *writer = chains->log->writer;
	g_autofree char *name = name_marker(chains->log->segment, waker, is_sibling);
	uint64_t offset =
		(uint64_t)stream_intern_string(writer, name) * WAKER_KIND_LIMIT + waker.kind;
	/* Not in the name, which must be the same in another run. */
	uint32_t id = waker.pid ?: SEGMENT_ENTRY(chains->log->segment, thread, waker.thread)->tid;
	offset |= (uint64_t)id << WAKER_TID_SHIFT;
	bool is_new;
	*marker = stream_intern_frame(writer, PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE,
				      chains->marker_mapping, offset, &is_new);
	if (is_new)
		stream_name_frame(writer, *marker, NAME_FROM_SYMBOL_TABLE,
				  &(struct source_line){ .function = name }, 1);
	return *marker;
}

/* The frames of @upper, called from @lower. 0 if there is no room for them. */
static uint32_t join_stacks(struct chains *chains, uint32_t lower, uint32_t upper)
{
	const struct segment *segment = chains->log->segment;
	uint32_t joint = key_table_intern(&chains->joints, (struct key){ lower, upper }, NULL);
	uint32_t *joined = ARRAY_ENTRY(chains->joined_stacks, uint32_t, joint);
	if (*joined || chains->joined_frames > MOST_JOINED_FRAMES)
		return *joined;
	g_array_set_size(chains->path, 0);
	for (; upper; upper = SEGMENT_ENTRY(segment, stack, upper)->parent)
		g_array_append_val(chains->path, SEGMENT_ENTRY(segment, stack, upper)->frame);
	chains->joined_frames += chains->path->len;
	for (guint i = chains->path->len; i-- > 0;)
		lower = stream_intern_stack(chains->log->writer, lower,
					    g_array_index(chains->path, uint32_t, i));
	return *joined = lower;
}

static uint32_t depth_of(const struct chains *chains, uint32_t stack)
{
	return SEGMENT_ENTRY(chains->log->segment, stack, stack)->depth;
}

/* The stack of @sample and its chain at @tick. @wait is NULL where nothing is known of it. */
static uint32_t follow(struct chains *chains, const struct stream_sample *sample,
		       const struct thread_sample *wait, uint32_t tick)
{
	uint32_t stack = sample->stack, depth = depth_of(chains, stack);
	uint32_t waiter = sample->thread, passed[LONGEST_CHAIN];
	for (size_t length = 0; length < LONGEST_CHAIN && depth < STREAM_MAX_STACK_DEPTH;
	     length++) {
		struct link link =
			wait ? wait_index_follow(chains->index, wait, tick) : (struct link){ 0 };
		stack = stream_intern_stack(chains->log->writer, stack,
					    find_marker(chains, link.waker, waiter));
		passed[length] = wait_index_thread(chains->index, waiter);
		/* The threads of one tick are read microseconds apart, which can close a ring. */
		for (size_t i = 0; i <= length; i++)
			if (passed[i] == wait_index_thread(chains->index, link.waker.thread))
				link.stack = 0;
		depth += 1 + depth_of(chains, link.stack);
		uint32_t longer = link.stack && depth <= STREAM_MAX_STACK_DEPTH
					  ? join_stacks(chains, stack, link.stack)
					  : 0;
		stack = longer ?: stack;
		if (longer && link.lacks_cpu && length + 1 < LONGEST_CHAIN &&
		    depth < STREAM_MAX_STACK_DEPTH)
			return stream_intern_stack(
				chains->log->writer, stack,
				find_marker(chains, (struct stream_waker){ .kind = WAKER_CPU },
					    waiter));
		if (!longer || !link.wait)
			break;
		wait = link.wait;
		waiter = link.waker.thread;
	}
	return stack;
}

/* The ticks of a counted sample. */
struct tick_run {
	const struct thread_sample *wait;
	uint32_t last;
	/* 1 where all have the same answer. */
	uint32_t length;
};

static struct tick_run find_run(const struct chains *chains, const struct stream_sample *sample)
{
	struct tick_run run = { .last = wait_index_tick(chains->index, sample->time), .length = 1 };
	if (run.last != NO_TICK)
		run.wait = wait_index_wait(chains->index, sample->thread, run.last);
	if (run.wait && wait_index_has_chain(chains->index, run.wait))
		run.length = CLAMP(sample->count, 1, run.last + 1);
	return run;
}

/* The part of @whole that the first @count of @pieces have. */
static uint64_t share_of(uint64_t whole, uint32_t count, uint32_t pieces)
{
	return (uint64_t)((unsigned __int128)whole * count / pieces);
}

static void add_wait(struct chains *chains, const struct stream_sample *sample, uint64_t stride)
{
	struct tick_run run = find_run(chains, sample);
	uint32_t pieces = (run.length - 1) / stride + 1, first = run.last + 1 - run.length;
	struct stream_sample piece = *sample;
	piece.weight = piece.count = 0;
	for (uint32_t i = 0; i < pieces; i++) {
		uint32_t start = share_of(run.length, i, pieces);
		uint32_t end = share_of(run.length, i + 1, pieces);
		uint32_t tick = first + start + g_rand_int(chains->random) % (end - start);
		uint32_t stack = follow(chains, sample, run.wait, tick);
		if (i && stack != piece.stack) {
			piece.time = g_array_index(chains->log->ticks, uint64_t, first + start - 1);
			tallies_add(&chains->tallies, &piece);
			piece.weight = piece.count = 0;
		}
		piece.stack = stack;
		piece.weight += share_of(sample->weight, i + 1, pieces) -
				share_of(sample->weight, i, pieces);
		piece.count +=
			share_of(sample->count, i + 1, pieces) - share_of(sample->count, i, pieces);
	}
	piece.time = sample->time;
	tallies_add(&chains->tallies, &piece);
}

static void add_waits(struct chains *chains)
{
	uint64_t further_ticks = 0;
	for (guint i = 0; i < chains->log->counted->len; i++) {
		struct stream_sample sample = wait_log_counted(chains->log, i);
		further_ticks += find_run(chains, &sample).length - 1;
	}
	for (guint i = 0; i < chains->log->counted->len; i++) {
		struct stream_sample sample = wait_log_counted(chains->log, i);
		add_wait(chains, &sample, further_ticks / MOST_FOLLOWED_TICKS + 1);
	}
}

static void note_limit(struct profile *profile, const char *effect)
{
	g_autofree char *note = g_strdup_printf("the waits have too many different stacks, so %s.\n"
						"Choose a shorter time with --from and --to.",
						effect);
	profile_add_note(profile, note);
}

static bool settle(struct chains *chains, const struct event_scene *scene)
{
	add_waits(chains);
	if (!wait_log_flush(chains->log))
		return false;
	struct event_scene own = *scene;
	own.segment = chains->log->segment;
	/* The table of blame needs threads, and the log of a summary is small. */
	if (own.detail == PROFILE_BRIEF)
		own.detail = PROFILE_WHOLE;
	tallies_settle(&chains->tallies, &own, NULL);
	return true;
}

void chains_add(struct wait_log *log, const struct event_scene *scene)
{
	if (!wait_log_flush(log)) {
		note_limit(scene->profile, "there is no blame");
		return;
	}
	struct chains chains = {
		.log = log,
		.index = wait_index_new(log),
		.marker_mapping = stream_define_mapping(
			log->writer, &(struct stream_mapping){ .path = BLAME_MAPPING }),
		.markers = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.joined_stacks = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		/* Each reading of a file gives the same answer. */
		.random = g_rand_new_with_seed(0),
	};
	tallies_init(&chains.tallies, profile_part(scene->profile, METRIC_BLAME));
	key_table_init(&chains.wakers);
	key_table_init(&chains.joints);
	if (!settle(&chains, scene)) {
		tallies_drop(&chains.tallies);
		note_limit(scene->profile, "there is no blame");
	} else if (chains.joined_frames > MOST_JOINED_FRAMES) {
		note_limit(scene->profile, "blame lacks some of the wakers' stacks");
	}
	tallies_clear(&chains.tallies);
	key_table_clear(&chains.wakers);
	key_table_clear(&chains.joints);
	g_array_unref(chains.markers);
	g_array_unref(chains.joined_stacks);
	g_array_unref(chains.path);
	g_rand_free(chains.random);
	wait_index_free(chains.index);
}
