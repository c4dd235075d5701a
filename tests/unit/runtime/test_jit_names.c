/* The names that frames get when a runtime tells of its code after their samples. */
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/profile/segment.h"
#include "base/clock.h"
#include "collectors/capture.h"
#include "daemon/recording/stream_sink.h"
#include "stacks/runtimes/jit/store.h"
#include "tests/unit/suite.h"

#define LASTING 0x10000
#define DYNAMIC 0x20000

static void take_packet(const Profd__V1__Packet *packet, void *segment)
{
	if (packet->kind_case == PROFD__V1__PACKET__KIND_DEFINITIONS)
		ck_assert_ptr_null(segment_define(segment, packet->definitions));
	if (packet->kind_case == PROFD__V1__PACKET__KIND_NAMES)
		ck_assert_ptr_null(segment_name(segment, packet->names));
}

/* A recording of this process. */
static struct segment *written;
static struct stream_writer *stream;
static struct stream_sink sink;
static struct capture *own_capture;
static struct jit_process *jit;

static void begin(void)
{
	static struct naming_options naming;
	static struct sampling_options options;
	static pid_t pid;
	pid = getpid();
	options.scope = (struct scope){ .pids = &pid, .pid_count = 1 };
	written = segment_new();
	stream = stream_writer_new(take_packet, written);
	own_capture = capture_new(&options, NULL, &sink.base);
	stream_sink_init(&sink, stream, &own_capture->stacks, &naming, false);
	jit = jit_store_open(own_capture->stacks.jit,
			     process_table_thread(own_capture->processes, pid, pid)->process);
}

static void end(void)
{
	stream_sink_clear(&sink);
	capture_free(own_capture);
	stream_writer_free(stream);
	segment_free(written);
}

/* The stream's number for a stack of one frame. */
static uint32_t sample_at(uint64_t address)
{
	g_autofree struct stack *stack = g_malloc0(sizeof(*stack) + sizeof(struct frame));
	stack->end = WALK_REACHED_ROOT;
	stack->depth = 1;
	stack->frames[0] = (struct frame){ .kind = FRAME_JIT, .offset = address };
	jit_process_catch_up(jit, clock_now());
	jit_process_locate(jit, address, stack->frames);
	return stream_sink_stack(&sink, stack);
}

static struct jit_code *new_method(uint64_t address, const char *name, uint64_t time)
{
	struct jit_code *code = jit_code_new(address, 16, time);
	jit_code_set_name(code, name, SIZE_MAX);
	return code;
}

static void add_method(uint64_t address, const char *name, uint64_t time)
{
	struct jit_code *code = new_method(address, name, time);
	code->can_be_freed = address == DYNAMIC;
	code_map_add(jit->map, code);
	code_map_advance(jit->map, time);
}

static const char *name_of(uint32_t stack)
{
	stream_sink_catch_up(&sink);
	stream_flush(stream, clock_now());
	const struct segment_frame *frame =
		SEGMENT_ENTRY(written, frame, SEGMENT_ENTRY(written, stack, stack)->frame);
	return segment_string(written, SEGMENT_ENTRY(written, line, frame->first_line)->function);
}

START_TEST(a_rundown_names_earlier_frames_only_in_code_that_lasts)
{
	uint32_t lasting = sample_at(LASTING), early = sample_at(DYNAMIC);
	jit_process_give_traces(
		jit, (struct code_traces){ .rundown = memfd_create("rundown", 0), .loads = -1 });
	add_method(LASTING, "Main", 1);
	add_method(DYNAMIC, "Successor", 1);

	ck_assert_str_eq(name_of(lasting), "Main");
	ck_assert_str_eq(name_of(early), UNNAMED_JIT_CODE);
	ck_assert_str_eq(name_of(sample_at(DYNAMIC)), "Successor");
}

START_TEST(a_late_jitdump_gives_no_frame_the_name_of_later_code)
{
	uint32_t early = sample_at(LASTING);
	add_method(LASTING, "first", 1);
	add_method(LASTING, "second", clock_now());

	ck_assert_str_eq(name_of(early), UNNAMED_JIT_CODE);
	ck_assert_str_eq(name_of(sample_at(LASTING)), "second");
}

static uint8_t instructions[16];

static struct jit_code *add_old_dynamic_method(void)
{
	jit_process_give_traces(
		jit, (struct code_traces){ .rundown = -1, .loads = memfd_create("loads", 0) });
	struct jit_code *old = new_method((uintptr_t)instructions, "Old", 1);
	old->can_be_freed = true;
	old->bytes = g_memdup2(instructions, sizeof(instructions));
	code_map_add(jit->map, old);
	return old;
}

START_TEST(a_dynamic_method_that_was_replaced_before_its_first_sample_gives_no_name)
{
	uint64_t address = add_old_dynamic_method()->start;
	uint32_t before = sample_at(address);
	g_autoptr(jit_code) successor = new_method(address, "New", clock_now());
	uint32_t after = sample_at(address);
	code_history_add(jit->files.history, successor);
	jit->has_given_all_names = true;

	ck_assert_str_eq(name_of(before), "Old");
	ck_assert_str_eq(name_of(after), "New");
}

START_TEST(a_successor_with_equal_instructions_gets_a_note_if_it_was_sampled)
{
	struct jit_code *old = add_old_dynamic_method();
	old->first_use = 1;
	sample_at(old->start);
	struct jit_code *successor = new_method(old->start, "New", clock_now());
	if (_i)
		sample_at(old->start);
	guint notes = sink.notes->len;
	code_history_add(jit->files.history, successor);
	code_map_add(jit->map, successor);
	code_map_advance(jit->map, clock_now());
	ck_assert_uint_eq(sink.notes->len - notes, _i);
}

START_TEST(an_old_dynamic_method_loses_its_name_with_its_instructions)
{
	struct jit_code *old = add_old_dynamic_method();
	uint64_t address = old->start;
	old->first_use = 1;
	uint32_t before = sample_at(address);

	instructions[9]++;
	g_autoptr(jit_code) successor = new_method(address, "New", clock_now());
	uint32_t after = sample_at(address);
	code_history_add(jit->files.history, successor);
	jit->has_given_all_names = true;

	ck_assert_str_eq(name_of(before), "Old");
	ck_assert_str_eq(name_of(after), "New");
}

START_TEST(many_stacks_do_not_cost_a_frame_the_name_from_a_later_snapshot)
{
	jit->dialect.snapshot_command = "list PID";
	uint32_t early = sample_at(LASTING), stack = early;
	for (int i = 0; i < 80000; i++)
		stack = stream_intern_stack(stream, stack, 1);
	uint32_t epoch = sink.epoch;
	stream_sink_catch_up(&sink);
	ck_assert_uint_eq(sink.epoch, epoch);

	add_method(LASTING, "Main.main", 1);
	ck_assert_str_eq(name_of(early), "Main.main");
	jit->files.has_snapshot = true;
	stream_sink_catch_up(&sink);
	ck_assert_uint_gt(sink.epoch, epoch);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, begin, end);
	tcase_add_test(tests, a_rundown_names_earlier_frames_only_in_code_that_lasts);
	tcase_add_test(tests, a_late_jitdump_gives_no_frame_the_name_of_later_code);
	tcase_add_test(tests, many_stacks_do_not_cost_a_frame_the_name_from_a_later_snapshot);
	tcase_add_test(tests,
		       a_dynamic_method_that_was_replaced_before_its_first_sample_gives_no_name);
	tcase_add_loop_test(
		tests, a_successor_with_equal_instructions_gets_a_note_if_it_was_sampled, 0, 2);
	tcase_add_test(tests, an_old_dynamic_method_loses_its_name_with_its_instructions);
}
