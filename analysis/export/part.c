/* The header waits until the first processes are known, and the notes until all are. */
#include "analysis/export/part.h"

#include <string.h>

#include "analysis/export/part_events.h"
#include "analysis/profile/note_choice.h"
#include "analysis/profile/slow_spans.h"
#include "analysis/profile/target.h"
#include "proto/hit_batch.h"
#include "proto/stream_format.h"
#include "proto/wake_batch.h"

struct part {
	struct part_options options;
	struct part_scene scene;
	struct part_events *events;
	struct note_choice *note_choice;
	size_t register_count;
	Profd__V1__Header *header;
	bool has_written_header, has_written_events, has_dropped_wakes;
	/* Of packets: the losses that wait for the header, and all notes. */
	GPtrArray *losses, *notes;
	/* How far the recording has come, and the last watermark that was written. */
	uint64_t time, written_time;
};

static void emit(const struct part *part, const Profd__V1__Packet *packet)
{
	part->options.handler(packet, part->options.data);
}

static bool is_the_target(const char *target, const Profd__V1__Process *process)
{
	if (target_kind_of(target) == TARGET_LIST) {
		g_autofree char *start = g_strdup_printf("pid %u (", process->pid);
		return g_str_has_prefix(target, start);
	}
	g_autoptr(GString) command = g_string_new(NULL);
	for (size_t i = 0; i < process->n_arguments; i++)
		g_string_append_printf(command, "%s ", process->arguments[i]);
	/* A long one is cut, and a script's lacks its interpreter. */
	g_autofree char *start =
		g_strndup(target, strlen(target) - (g_str_has_suffix(target, "...") ? 3 : 0));
	return strstr(g_strdelimit(command->str, "\n", ' '), start);
}

/* A target's text is one process's command line, or the names of several. */
static bool may_keep_target(const struct part *part, const char *target,
			    const Profd__V1__Definitions *first)
{
	const size_t most_tried = 64;
	for (size_t i = 0; first && i < MIN(first->n_processes, most_tried); i++)
		if (is_the_target(target, first->processes[i]))
			return true;
	return part->options.keeps_target_and_notes || target_kind_of(target) == TARGET_SCOPE;
}

static bool has_arguments(const Profd__V1__Process *process, const char *const *arguments)
{
	size_t i = 0;
	while (arguments && arguments[i] && i < process->n_arguments &&
	       g_str_equal(arguments[i], process->arguments[i]))
		i++;
	return arguments && !arguments[i] && i == process->n_arguments;
}

/* Between fork and exec, a child has its parent's command line. */
static bool has_command_of_dropped_parent(const struct part *part,
					  const Profd__V1__Process *process)
{
	const struct segment *segment = part->scene.segment;
	const struct filter *filter = part->scene.filter;
	bool keeps_pid = filter_admits_pid(filter, process->parent_pid);
	if (process->exec_count || (keeps_pid && !filter->programs->len))
		return false;
	for (uint32_t id = 1; id < segment->processes->len; id++) {
		struct stream_process other = segment_describe_process(segment, id);
		if (other.pid == process->parent_pid && has_arguments(process, other.arguments))
			return !keeps_pid || !filter_admits_program(filter, other.name);
	}
	/* The parent may have had no sample yet. */
	const Profd__V1__Header *header = part->header;
	return header->settings && process->start_time > header->start_time &&
	       is_the_target(header->settings->target, process);
}

/* The messages are the writer's own, and about to be thrown away. */
static void drop_inherited_commands(const struct part *part, const Profd__V1__Definitions *new)
{
	for (size_t i = 0; i < new->n_processes; i++)
		if (has_command_of_dropped_parent(part, new->processes[i]))
			new->processes[i]->n_arguments = 0;
}

/* A part has its own start and length, or its rates would be those of the whole. */
static void write_header(struct part *part, const Profd__V1__Definitions *first)
{
	if (part->has_written_header)
		return;
	Profd__V1__Header header = *part->header;
	header.start_unix_time += part->scene.start_time - header.start_time;
	header.start_time = part->scene.start_time;
	Profd__V1__Settings settings;
	if (header.settings && !may_keep_target(part, header.settings->target, first)) {
		settings = *header.settings;
		settings.target = TARGET_OF_A_PART;
		header.settings = &settings;
	}
	emit(part, STREAM_PACKET(HEADER, header, &header));
	part->has_written_header = true;
	for (guint i = 0; i < part->losses->len; i++)
		emit(part, part->losses->pdata[i]);
}

static void pass_on(const Profd__V1__Packet *packet, void *data)
{
	struct part *part = data;
	switch (packet->kind_case) {
	case PROFD__V1__PACKET__KIND_HEADER:
		return;
	case PROFD__V1__PACKET__KIND_RESET:
		if (!part->has_written_header)
			return;
		break;
	case PROFD__V1__PACKET__KIND_WATERMARK:
		if (!part->has_written_header || packet->watermark->time <= part->written_time)
			return;
		part->written_time = packet->watermark->time;
		break;
	case PROFD__V1__PACKET__KIND_DEFINITIONS:
		drop_inherited_commands(part, packet->definitions);
		write_header(part, packet->definitions);
		note_choice_follow(part->note_choice, packet);
		break;
	default:
		write_header(part, NULL);
	}
	part->has_written_events |= packet->kind_case == PROFD__V1__PACKET__KIND_EVENTS;
	emit(part, packet);
}

/* The writer's header is dropped, but it learns the number of registers from it. */
static void begin_stream(struct part *part)
{
	g_autofree const char **names = g_new0(const char *, part->register_count + 1);
	for (size_t i = 0; i < part->register_count; i++)
		names[i] = "";
	stream_begin(part->scene.stream, &(struct stream_settings){ .register_names = names },
		     part->scene.start_time);
}

struct part *part_new(const struct part_options *options, const Profd__V1__Header *header,
		      struct segment *segment)
{
	struct part *part = g_new(struct part, 1);
	struct time_window window = filter_window(options->filter, header, options->origin);
	uint64_t start_time = MAX(header->start_time, window.start);
	*part = (struct part){
		.options = *options,
		.scene = { .filter = options->filter,
			   .window = window,
			   .start_time = start_time,
			   .stream = stream_writer_new(pass_on, part) },
		.events = part_events_new(&part->scene),
		.note_choice = note_choice_new(),
		.register_count = header->settings ? header->settings->n_register_names : 0,
		.header = message_copy(&header->base),
		.losses = g_ptr_array_new_with_free_func(message_free),
		.notes = g_ptr_array_new_with_free_func(message_free),
		.time = header->start_time,
		.written_time = start_time,
	};
	begin_stream(part);
	part_start_segment(part, segment);
	return part;
}

void part_free(struct part *part)
{
	g_clear_pointer(&part->scene.excerpt, excerpt_free);
	stream_writer_free(part->scene.stream);
	part_events_free(part->events);
	note_choice_free(part->note_choice);
	message_free(part->header);
	g_ptr_array_unref(part->losses);
	g_ptr_array_unref(part->notes);
	g_free(part);
}

void part_start_segment(struct part *part, struct segment *segment)
{
	segment_keep_arguments(segment);
	part->scene.segment = segment;
	part->scene.excerpt = excerpt_new(segment, part->scene.stream, false);
	excerpt_filter_peers(part->scene.excerpt, part->scene.filter);
	part_events_restart(part->events);
}

void part_end_segment(struct part *part)
{
	excerpt_catch_up(part->scene.excerpt);
	g_clear_pointer(&part->scene.excerpt, excerpt_free);
	stream_reset(part->scene.stream);
}

static uint64_t within_part(const struct part *part, uint64_t time)
{
	return MAX(MIN(time, part->scene.window.end), part->scene.start_time);
}

static void add_samples(struct part *part, const Profd__V1__SampleBatch *batch)
{
	const struct part_scene *scene = &part->scene;
	struct sample_cursor cursor;
	sample_cursor_start(&cursor, batch, part->register_count);
	while (sample_cursor_step(&cursor)) {
		struct stream_sample sample = cursor.sample;
		if (!filter_admits(scene->filter, scene->segment, &sample) ||
		    !time_window_clip(scene->window, &sample))
			continue;
		struct slow_parts parts =
			slow_parts_of(scene->filter->slow_spans, scene->segment, &sample);
		while (slow_parts_step(&parts))
			excerpt_add_sample(scene->excerpt, &parts.part);
	}
}

/* A reading that began before the part stays, without counts, to close the hits before it. */
static void add_reading(struct part *part, const Profd__V1__HitBatch *batch)
{
	const struct part_scene *scene = &part->scene;
	if (!batch->end_time || batch->end_time > scene->window.end)
		return;
	for (size_t i = 0; batch->start_time >= scene->start_time && i < batch->n_counts; i++) {
		Profd__V1__KernelCount count = *batch->counts[i];
		/* The kernel's counts are those of all threads. That it multiplexed them still
		 * holds. */
		if (!filter_takes_all_threads(scene->filter)) {
			count.count = count.duration = count.bytes = count.cost = 0;
			if (!count.time_enabled)
				continue;
			/* Their ratio, without the time that other threads ran. */
			uint64_t length = batch->end_time - batch->start_time;
			count.time_running = (unsigned __int128)length *
					     MIN(count.time_running, count.time_enabled) /
					     count.time_enabled;
			count.time_enabled = length;
		}
		excerpt_add_kernel_count(scene->excerpt, count);
	}
	stream_end_reading(scene->stream, batch->start_time, batch->end_time);
}

static void add_hits(struct part *part, const Profd__V1__HitBatch *batch)
{
	const struct part_scene *scene = &part->scene;
	struct sample_cursor cursor;
	hit_cursor_start(&cursor, batch);
	while (sample_cursor_step(&cursor)) {
		const struct stream_sample *hit = &cursor.sample;
		if (!filter_admits(scene->filter, scene->segment, hit) ||
		    !time_window_holds(scene->window, hit->time) ||
		    !slow_spans_hold(scene->filter->slow_spans, scene->segment, hit->thread,
				     hit->time))
			continue;
		struct stream_sample copy = excerpt_copy_sample(scene->excerpt, hit);
		stream_add_hit(scene->stream, &copy);
	}
	add_reading(part, batch);
}

/* Whatever the filter's states: a wait's blame needs a waker that ran. */
static bool admits_thread(const struct part_scene *scene, uint32_t thread)
{
	struct filter filter = *scene->filter;
	filter.states = 0;
	return filter_admits(&filter, scene->segment, &(struct stream_sample){ .thread = thread });
}

static void add_wakes(struct part *part, const Profd__V1__WakeBatch *batch)
{
	const struct part_scene *scene = &part->scene;
	/* The stacks of wakers have no labels, so nothing tells which of them such a part may keep.
	 */
	if (g_hash_table_size(scene->filter->labels) || scene->filter->slow_spans) {
		part->has_dropped_wakes = true;
		return;
	}
	struct wake_cursor cursor;
	wake_cursor_start(&cursor, batch);
	while (wake_cursor_step(&cursor)) {
		struct wake_entry entry = cursor.entry;
		if (!time_window_holds_entry(scene->window, &entry) ||
		    (entry.type != ENTRY_TICK && !admits_thread(scene, entry.sample.thread)))
			continue;
		if (entry.waker.thread && !admits_thread(scene, entry.waker.thread))
			entry.waker = (struct stream_waker){ 0 };
		excerpt_add_wake_entry(scene->excerpt, &entry);
	}
}

/* A loss tells neither whose samples it took nor exactly when, so all stay. One from outside the
 * part's time goes to its start, where it casts no doubt on the spans that are open at its end. */
static void add_loss(struct part *part, Profd__V1__Loss loss)
{
	if (!time_window_holds(part->scene.window, loss.time))
		loss.time = part->scene.start_time;
	if (!part->has_written_header) {
		g_ptr_array_add(part->losses,
				message_copy(&STREAM_PACKET(LOSS, loss, &loss)->base));
		return;
	}
	/* Behind the events that came before it. */
	stream_flush(part->scene.stream, 0);
	emit(part, STREAM_PACKET(LOSS, loss, &loss));
}

static void flush(struct part *part)
{
	excerpt_catch_up(part->scene.excerpt);
	stream_flush(part->scene.stream, within_part(part, part->time));
}

static void write_rest(struct part *part)
{
	if (part->time > part->scene.window.start &&
	    part->scene.start_time < part->scene.window.end)
		part_events_finish(part->events);
	flush(part);
	write_header(part, NULL);
	flush(part);
}

void part_add(struct part *part, const Profd__V1__Packet *packet)
{
	switch (packet->kind_case) {
	case PROFD__V1__PACKET__KIND_SAMPLE_HITS:
		add_samples(part, packet->sample_hits);
		break;
	case PROFD__V1__PACKET__KIND_KERNEL_HITS:
		add_hits(part, packet->kernel_hits);
		break;
	case PROFD__V1__PACKET__KIND_WAKES:
		add_wakes(part, packet->wakes);
		break;
	case PROFD__V1__PACKET__KIND_EVENTS:
		part_events_add(part->events, packet->events);
		break;
	case PROFD__V1__PACKET__KIND_WATERMARK:
		part->time = MAX(part->time, packet->watermark->time);
		if (within_part(part, part->time) > part->written_time)
			flush(part);
		break;
	case PROFD__V1__PACKET__KIND_LOSS:
		add_loss(part, *packet->loss);
		break;
	case PROFD__V1__PACKET__KIND_NOTE:
		g_ptr_array_add(part->notes, message_copy(&packet->base));
		break;
	case PROFD__V1__PACKET__KIND_END:
		part->time = MAX(part->time, packet->end->time);
		write_rest(part);
		stream_end(part->scene.stream, within_part(part, packet->end->time));
		break;
	default:
		excerpt_follow(part->scene.excerpt, packet);
	}
}

/* A process may have no samples for the very reason that a note gives. */
static bool keeps_note(const struct part *part, const Profd__V1__Note *note)
{
	const struct filter *filter = part->scene.filter;
	uint32_t pid = note_pid(note->text);
	return part->options.keeps_target_and_notes ||
	       note_choice_keeps(part->note_choice, note->text) ||
	       (pid && filter_admits_pid(filter, pid) && !filter->programs->len &&
		filter_takes_whole_processes(filter) &&
		time_window_holds(part->scene.window, note->time));
}

bool part_finish(struct part *part)
{
	write_rest(part);
	for (guint i = 0; i < part->notes->len; i++) {
		Profd__V1__Packet *packet = part->notes->pdata[i];
		if (!keeps_note(part, packet->note))
			continue;
		packet->note->time = within_part(part, packet->note->time);
		emit(part, packet);
	}
	if (part->has_dropped_wakes)
		stream_add_note(
			part->scene.stream,
			"this part has no blame, since it was chosen by --label or --slower-than.\n"
			"Give that option to the command that reads the whole recording.");
	return part->has_written_events;
}
