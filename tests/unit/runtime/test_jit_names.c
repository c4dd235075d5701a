/* The names that frames get when a .NET rundown comes after their samples. */
#include <sys/mman.h>
#include <unistd.h>

#include "collectors/capture.h"
#include "collectors/clock.h"
#include "collectors/runtime/jit_store.h"
#include "daemon/profile/segment.h"
#include "daemon/recording/jit_names.h"
#include "daemon/recording/stream_sink.h"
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

/* The stream's number for a stack of one frame. */
static uint32_t sample_at(struct stream_sink *sink, struct jit_process *jit, uint64_t address)
{
	g_autofree struct stack *stack = g_malloc0(sizeof(*stack) + sizeof(struct frame));
	stack->end = WALK_REACHED_ROOT;
	stack->depth = 1;
	stack->frames[0] = (struct frame){ .kind = FRAME_JIT, .offset = address };
	jit_process_place(jit, address, stack->frames);
	return stream_sink_stack(sink, stack);
}

static void add_method(struct jit_process *jit, uint64_t address, const char *name)
{
	struct jit_code *code = jit_code_new(address, 16, 1);
	jit_code_set_name(code, name, SIZE_MAX);
	code->can_be_freed = address == DYNAMIC;
	code_map_add(jit->map, code);
}

static const char *name_of(const struct segment *segment, uint32_t stack)
{
	const struct segment_frame *frame =
		SEGMENT_ENTRY(segment, frame, SEGMENT_ENTRY(segment, stack, stack)->frame);
	return segment_string(segment, SEGMENT_ENTRY(segment, line, frame->first_line)->function);
}

START_TEST(a_rundown_names_earlier_frames_only_in_code_that_lasts)
{
	struct segment *segment = segment_new();
	g_autoptr(stream_writer) stream = stream_writer_new(take_packet, segment);
	struct stream_sink sink;
	struct naming_options naming = { 0 };
	stream_sink_init(&sink, stream, &naming, false);
	pid_t pid = getpid();
	struct sampling_options options = { .scope = { .pids = &pid, .pid_count = 1 } };
	g_autoptr(capture) capture = capture_new(&options, NULL, &sink.base);
	sink.jit_names = jit_names_new(capture->jit, stream);
	struct jit_process *jit = jit_store_open(
		capture->jit, process_table_thread(capture->processes, pid, pid)->process);

	uint32_t lasting = sample_at(&sink, jit, LASTING), early = sample_at(&sink, jit, DYNAMIC);
	jit_process_give_traces(jit, memfd_create("rundown", 0), -1);
	add_method(jit, LASTING, "Main");
	add_method(jit, DYNAMIC, "Successor");
	stream_sink_catch_up(&sink);
	uint32_t late = sample_at(&sink, jit, DYNAMIC);
	stream_flush(stream, clock_now());

	ck_assert_str_eq(name_of(segment, lasting), "Main");
	ck_assert_str_eq(name_of(segment, early), UNNAMED_JIT_CODE);
	ck_assert_str_eq(name_of(segment, late), "Successor");
	stream_sink_clear(&sink);
	segment_free(segment);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_rundown_names_earlier_frames_only_in_code_that_lasts);
}
