/* Gives images, frames, stacks, processes and threads their numbers in the stream. */
#include "daemon/recording/stream_sink.h"

#include <errno.h>
#include <malloc.h>

#include "daemon/recording/event_sink.h"
#include "daemon/recording/hit_sink.h"
#include "daemon/recording/origins.h"
#include "daemon/recording/wait_sink.h"
#include "daemon/recording/wake_sink.h"
#include "stacks/runtimes/activities.h"
#include "stacks/runtimes/engine/store.h"
#include "stacks/runtimes/jit/store.h"
#include "stacks/runtimes/managed/store.h"
#include "stacks/target/image/image_source.h"
#include "stacks/target/image/mapped_file.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/process.h"

/* Past this the stream is reset, which bounds the memory of its writer and of all its readers. */
#define MOST_DEFINITION_BYTES ((size_t)8 << 20)
/* Stacks, and an interpreter's functions, may never stop growing. So they are dropped sooner: once
 * they outweigh what is said again. */
#define FEWEST_DROPPED_STACK_BYTES ((size_t)640 << 10)
/* An engine has a frame for each line of its code, and most of them come again. */
#define FEWEST_DROPPED_WITH_ENGINES ((size_t)1536 << 10)
/* What the writer keeps of a frame, besides its names. */
#define FRAME_BYTES 32
#define NAMING_WAIT_BEFORE_RESET_US 5000
/* Sets a key among the mappings apart from an image's. */
#define FILELESS_KEY ((size_t)1 << 63)

struct written_frame {
	struct frame frame;
	uint32_t stack;
};

void stream_sink_note_lack_of_descriptors(struct stream_sink *sink)
{
	if (!sink->has_lacked_descriptors)
		g_ptr_array_add(
			sink->notes,
			g_strdup("profd had too many files open, so stacks may be cut and code "
				 "unnamed.\nRaise `ulimit -n`, or the service's LimitNOFILE."));
	sink->has_lacked_descriptors = true;
}

/* Others work out an offset in the file from its mapping, so each span of code gets its own. */
static uint32_t image_number(struct stream_sink *sink, const struct frame *frame)
{
	const struct image_facts *facts = image_facts(frame->image);
	struct code_span span =
		image_code_span(frame->image, (struct file_address){ frame->offset });
	void *key = GSIZE_TO_POINTER((size_t)span.number << 32 | facts->index);
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(sink->mappings, key));
	if (number)
		return number;
	if (g_strcmp0(facts->problem, problem_of_opening(EMFILE)) == 0)
		stream_sink_note_lack_of_descriptors(sink);
	const struct runtime_file *runtime =
		managed_store_file(sink->stacks->managed, frame->image);
	if (runtime && !runtime->problem && sink->spares_runtimes)
		namer_leave_out_inlined(sink->namer, frame->image);
	struct stream_mapping mapping = {
		.path = facts->path,
		.build_id = facts->build_id.bytes,
		.build_id_size = facts->build_id.size,
		.code_start = span.start.value,
		.code_end = span.end.value,
		.code_file_offset = span.file_offset,
		.problem = facts->problem,
		.runtime = runtime ? runtime->name : NULL,
	};
	const struct elf_file *file = image_file(frame->image);
	if (file && !facts->build_id.size) {
		mapping.file_size = (uint64_t)file->status.st_size;
		mapping.file_time = time_of_change(&file->status);
	}
	number = stream_define_mapping(sink->stream, &mapping);
	g_hash_table_insert(sink->mappings, key, GUINT_TO_POINTER(number));
	return number;
}

static void *fileless_key(enum frame_kind kind, uint32_t index)
{
	return GSIZE_TO_POINTER(FILELESS_KEY | (size_t)kind << 32 | index);
}

static uint32_t fileless_number(struct stream_sink *sink, enum frame_kind kind, uint32_t index,
				const char *path)
{
	void *key = fileless_key(kind, index);
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(sink->mappings, key));
	if (!number) {
		number = stream_define_mapping(sink->stream,
					       &(struct stream_mapping){ .path = path });
		g_hash_table_insert(sink->mappings, key, GUINT_TO_POINTER(number));
	}
	return number;
}

static uint32_t mapping_number(struct stream_sink *sink, const struct frame *frame)
{
	if (frame->image)
		return image_number(sink, frame);
	if (frame->kind == FRAME_KERNEL)
		return fileless_number(sink, FRAME_KERNEL, 0, "[kernel]");
	if (frame->kind == FRAME_INTERPRETED) {
		const struct managed_reader *reader = frame->function->reader;
		return fileless_number(sink, FRAME_INTERPRETED, reader->kind, reader->mapping_path);
	}
	/* A mapping for each layer sets apart the compiled code that has shared an address. */
	const struct jit_code *code =
		frame->code ? jit_store_code(sink->stacks->jit, frame->code) : NULL;
	return code ? fileless_number(sink, FRAME_JIT, code->layer, "[jit]") : 0;
}

static uint32_t frame_number(struct stream_sink *sink, const struct frame *frame)
{
	static const Profd__V1__FrameKind kinds[] = {
		[FRAME_NATIVE] = PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE,
		[FRAME_KERNEL] = PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL,
		[FRAME_JIT] = PROFD__V1__FRAME_KIND__FRAME_KIND_JIT,
		[FRAME_INTERPRETED] = PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED,
	};
	bool is_new;
	uint32_t number = stream_intern_frame(sink->stream, kinds[frame->kind],
					      mapping_number(sink, frame), frame->offset, &is_new);
	if (!is_new)
		return number;
	size_t before = stream_definitions_size(sink->stream);
	namer_ask(sink->namer, number, frame);
	if (frame->kind == FRAME_INTERPRETED)
		sink->interpreted_bytes +=
			stream_definitions_size(sink->stream) - before + FRAME_BYTES;
	return number;
}

static uint32_t truncated_root(struct stream_sink *sink, enum walk_end end)
{
	static const Profd__V1__Truncation causes[] = {
		[WALK_NO_RULE] = PROFD__V1__TRUNCATION__TRUNCATION_NO_RULE,
		[WALK_UNREADABLE] = PROFD__V1__TRUNCATION__TRUNCATION_UNREADABLE,
		[WALK_TOO_DEEP] = PROFD__V1__TRUNCATION__TRUNCATION_TOO_DEEP,
		[WALK_NO_MAPPING] = PROFD__V1__TRUNCATION__TRUNCATION_NO_MAPPING,
		[WALK_NO_REGISTER] = PROFD__V1__TRUNCATION__TRUNCATION_NO_REGISTER,
	};
	bool is_new;
	uint32_t frame = stream_intern_frame(
		sink->stream, PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED, 0, causes[end], &is_new);
	return stream_intern_stack(sink->stream, 0, frame);
}

uint32_t stream_sink_stack(struct stream_sink *sink, struct stack *stack)
{
	if (stack->memo.epoch == sink->epoch)
		return stack->memo.id;
	bool is_whole = stack->end == WALK_REACHED_ROOT;
	uint32_t number = is_whole ? 0 : truncated_root(sink, stack->end);
	uint32_t shared = is_whole ? sink->last_stack->len : 0;
	g_array_set_size(sink->last_stack, stack->depth);

	for (uint32_t level = 0; level < stack->depth; level++) {
		const struct frame *frame = &stack->frames[stack->depth - 1 - level];
		struct written_frame *last =
			&g_array_index(sink->last_stack, struct written_frame, level);
		if (level >= shared || !frame_equal(frame, &last->frame)) {
			shared = 0;
			last->frame = *frame;
			last->stack = stream_intern_stack(sink->stream, number,
							  frame_number(sink, frame));
		}
		number = last->stack;
	}
	if (!is_whole)
		g_array_set_size(sink->last_stack, 0);
	stack->memo = (struct sink_memo){ .epoch = sink->epoch, .id = number };
	return number;
}

bool stream_sink_is_outdated(const struct stream_sink *sink, struct sink_memo *memo,
			     uint32_t version)
{
	if (memo->epoch == sink->epoch && memo->version == version)
		return false;
	*memo = (struct sink_memo){ sink->epoch, memo->epoch == sink->epoch ? memo->id : 0,
				    version };
	return true;
}

static uint32_t process_number(struct stream_sink *sink, struct process *process)
{
	if (stream_sink_is_outdated(sink, &process->memo, process->version)) {
		struct stream_process definition = {
			.pid = process->pid,
			.parent_pid = process->parent_pid,
			.exec_count = process->exec_count,
			.start_time = process->start_time,
			.name = process->name,
			.arguments = (const char *const *)process->arguments,
		};
		process->memo.id =
			stream_define_process(sink->stream, process->memo.id, &definition);
	}
	return process->memo.id;
}

uint32_t stream_sink_thread(struct stream_sink *sink, struct thread *thread)
{
	thread_describe(thread);
	uint32_t process = process_number(sink, thread->process);
	if (stream_sink_is_outdated(sink, &thread->memo, thread->version)) {
		struct stream_thread definition = { process, thread->tid, thread->name,
						    thread->holds_tasks };
		thread->memo.id = stream_define_thread(sink->stream, thread->memo.id, &definition);
	}
	return thread->memo.id;
}

static uint32_t marked_stack_number(struct stream_sink *sink, const struct sample *sample)
{
	struct stack *plain = sample->stack;
	if (!sample->thread->process->engine || plain->memo.epoch == sink->epoch)
		return stream_sink_stack(sink, plain);
	g_autoptr(stack) marked = activities_mark(sink->activities, sample->thread, plain,
						  sample->state >= THREAD_SLEEPING);
	if (!marked)
		return stream_sink_stack(sink, plain);
	uint32_t number = stream_sink_stack(sink, marked);
	plain->memo = marked->memo;
	return number;
}

struct stream_sample stream_sink_place(struct stream_sink *sink, const struct sample *sample)
{
	static const Profd__V1__ThreadState states[] = {
		[THREAD_RUNNING] = PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNING,
		[THREAD_RUNNABLE] = PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNABLE,
		[THREAD_SLEEPING] = PROFD__V1__THREAD_STATE__THREAD_STATE_SLEEPING,
		[THREAD_UNINTERRUPTIBLE] = PROFD__V1__THREAD_STATE__THREAD_STATE_UNINTERRUPTIBLE,
		[THREAD_STOPPED] = PROFD__V1__THREAD_STATE__THREAD_STATE_STOPPED,
	};
	static const Profd__V1__GilState gil_states[] = {
		[GIL_UNKNOWN] = PROFD__V1__GIL_STATE__GIL_STATE_UNKNOWN,
		[GIL_RELEASED] = PROFD__V1__GIL_STATE__GIL_STATE_RELEASED,
		[GIL_HELD] = PROFD__V1__GIL_STATE__GIL_STATE_HELD,
		[GIL_AWAITED] = PROFD__V1__GIL_STATE__GIL_STATE_AWAITED,
	};
	struct stream_sample place = { .time = sample->time,
				       .cpu = -1,
				       .state = states[sample->state],
				       .thread = stream_sink_thread(sink, sample->thread) };
	if (sample->stack) {
		place.gil = gil_states[sample->stack->gil];
		place.stack = marked_stack_number(sink, sample);
	}
	return place;
}

struct stream_sample stream_sink_sample(struct stream_sink *sink, const struct sample *sample)
{
	struct stream_sample written = stream_sink_place(sink, sample);
	written.weight = sample->weight;
	written.count = sample->count;
	written.wait_start = sample->wait_start;
	written.task_count = sample->task_count;
	written.cpu = sample->cpu;
	written.label_set = sink->origins ? origins_label_set(sink->origins, sink->stream, sample)
					  : event_sink_label_set(sink, sample->labels);
	if (sample->system_call)
		written.system_call = stream_intern_string(sink->stream, sample->system_call);
	written.wait_object = wait_sink_number(sink, sample);
	return written;
}

static void take_sample(struct sink *base, const struct sample *sample)
{
	struct stream_sink *sink = (struct stream_sink *)base;
	const uint64_t *registers = sample->registers.values;
	struct stream_sample written = stream_sink_sample(sink, sample);
	written.ip = registers[REGISTER_IP];
	written.sp = registers[REGISTER_SP];
	written.fp = registers[REGISTER_FP];
	written.registers = sink->keeps_registers ? registers : NULL;
	stream_add_sample(sink->stream, &written);
}

static void count_loss(struct sink *base, enum loss_unit unit, const char *cause, uint64_t count)
{
	static const Profd__V1__LossUnit units[] = {
		[LOST_SAMPLES] = PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES,
		[LOST_EVENTS] = PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS,
		[LOST_PROCESS_RECORDS] = PROFD__V1__LOSS_UNIT__LOSS_UNIT_PROCESS_RECORDS,
		[LATE_RECORDS] = PROFD__V1__LOSS_UNIT__LOSS_UNIT_LATE_RECORDS,
		[MISSED_CPU_NANOSECONDS] = PROFD__V1__LOSS_UNIT__LOSS_UNIT_CPU_NANOSECONDS,
		[LOST_HITS] = PROFD__V1__LOSS_UNIT__LOSS_UNIT_KERNEL_HITS,
	};
	stream_count_loss(((struct stream_sink *)base)->stream, units[unit], cause, count);
}

static void take_note(struct sink *base, const char *text)
{
	g_ptr_array_add(((struct stream_sink *)base)->notes, g_strdup(text));
}

static bool admits(struct sink *base, const struct thread *thread, struct origin origin)
{
	return origins_admit(((struct stream_sink *)base)->origins, thread->process->name, origin);
}

/* Under a new mapping, the same addresses are other frames. */
static void take_kernel_code(struct sink *base, const struct kernel_code *code)
{
	struct stream_sink *sink = (struct stream_sink *)base;
	if (!namer_end_kernel_code(sink->namer, code->start, code->size, code->unloaded_name))
		return;
	g_hash_table_remove(sink->mappings, fileless_key(FRAME_KERNEL, 0));
	g_array_set_size(sink->last_stack, 0);
}

static void write_name(void *data, const struct name_answer *answer)
{
	struct stream_sink *sink = data;
	if (!wait_sink_take_name(sink, answer))
		stream_name_frame(sink->stream, answer->frame_id, answer->source, answer->lines,
				  answer->count);
}

static void write_note(void *sink, const char *text)
{
	stream_add_note(((struct stream_sink *)sink)->stream, text);
}

void stream_sink_init(struct stream_sink *sink, struct stream_writer *stream,
		      const struct stack_context *stacks, const struct naming_options *naming,
		      bool keeps_registers)
{
	*sink = (struct stream_sink){
		.base = { take_sample, count_loss, take_note, event_sink_take, admits,
			  take_kernel_code, wake_sink_take_tick, wake_sink_take_awake,
			  wake_sink_take_wake, hit_sink_take_hit, hit_sink_take_totals },
		.stream = stream,
		.stacks = stacks,
		.namer = namer_new(naming, stacks->jit,
				   (struct name_receiver){ write_name, write_note, sink }),
		.keeps_registers = keeps_registers,
		.epoch = 1,
		.mappings = g_hash_table_new(NULL, NULL),
		.futex_addresses = g_hash_table_new(NULL, NULL),
		.last_stack = g_array_new(FALSE, FALSE, sizeof(struct written_frame)),
		.notes = g_ptr_array_new_with_free_func(g_free),
		.events = event_sink_new(),
		.activities = activities_new(),
	};
}

void stream_sink_clear(struct stream_sink *sink)
{
	namer_free(sink->namer);
	g_hash_table_unref(sink->mappings);
	g_hash_table_unref(sink->futex_addresses);
	g_array_unref(sink->last_stack);
	g_ptr_array_unref(sink->notes);
	event_sink_free(sink->events);
	activities_free(sink->activities);
}

static bool is_reset_due(const struct stream_sink *sink)
{
	size_t all = stream_definitions_size(sink->stream),
	       stacks = MIN(stream_stacks_size(sink->stream) + sink->interpreted_bytes, all);
	size_t fewest = engine_store_list(sink->stacks->engines)->len ? FEWEST_DROPPED_WITH_ENGINES
								      : FEWEST_DROPPED_STACK_BYTES;
	/* Nobody asks the processes of the service's history for a snapshot. */
	bool must_wait = !sink->origins && namer_awaits_runtime(sink->namer);
	return all > MOST_DEFINITION_BYTES || (stacks > MAX(fewest, all - stacks) && !must_wait);
}

/* Names go by frame numbers, so all of them must be written first. */
bool stream_sink_reset(struct stream_sink *sink)
{
	if (!namer_deliver(sink->namer, NAMING_WAIT_BEFORE_RESET_US))
		return false;
	stream_reset(sink->stream);
	namer_reset(sink->namer);
	malloc_trim(0);
	sink->epoch++;
	sink->interpreted_bytes = 0;
	g_hash_table_remove_all(sink->mappings);
	g_hash_table_remove_all(sink->futex_addresses);
	g_array_set_size(sink->last_stack, 0);
	return true;
}

void stream_sink_catch_up(struct stream_sink *sink)
{
	for (guint i = 0; i < sink->notes->len; i++)
		stream_add_note(sink->stream, sink->notes->pdata[i]);
	g_ptr_array_set_size(sink->notes, 0);
	namer_deliver(sink->namer, 0);
	if (is_reset_due(sink))
		stream_sink_reset(sink);
}
