/* One call names frames of every kind, here those of this process. */
#include <unistd.h>

#include "base/clock.h"
#include "collectors/capture.h"
#include "stacks/runtimes/jit/store.h"
#include "stacks/runtimes/managed/function.h"
#include "stacks/symbols/namer.h"
#include "tests/unit/suite.h"

#define PATIENCE_US (60 * G_USEC_PER_SEC)
#define METHOD 0x10000
#define FRAME_COUNT 500

static struct capture *own_capture;
static struct process *self;
static struct jit_process *jit;
static struct namer *namer;

static struct {
	char function[64];
	struct name_answer last;
	unsigned times;
} named[FRAME_COUNT];

static void take_name(void *data, const struct name_answer *answer)
{
	ck_assert_uint_lt(answer->frame_id, FRAME_COUNT);
	g_strlcpy(named[answer->frame_id].function, answer->lines[answer->count - 1].function,
		  sizeof(named->function));
	named[answer->frame_id].last = *answer;
	named[answer->frame_id].times++;
}

static void take_note(void *data, const char *text)
{
	ck_abort_msg("%s", text);
}

static void begin(void)
{
	static struct sampling_options options;
	static struct sink nowhere;
	static pid_t pid;
	pid = getpid();
	g_unsetenv("DEBUGINFOD_URLS");
	options.scope = (struct scope){ .pids = &pid, .pid_count = 1 };
	own_capture = capture_new(&options, NULL, &nowhere);
	self = process_table_thread(own_capture->processes, pid, pid)->process;
	jit = jit_store_open(own_capture->stacks.jit, self);
	namer = namer_new(&(struct naming_options){ 0 }, own_capture->stacks.jit,
			  (struct name_receiver){ take_name, take_note, NULL });
}

static void end(void)
{
	namer_free(namer);
	capture_free(own_capture);
}

static struct frame native_frame(void)
{
	struct frame frame;
	ck_assert(process_locate(self, (struct process_address){ (uintptr_t)take_note }, &frame));
	return frame;
}

static struct frame compiled_frame(uint64_t address)
{
	struct frame frame = { .kind = FRAME_JIT, .offset = address };
	jit_process_catch_up(jit, clock_now());
	jit_process_locate(jit, address, &frame);
	return frame;
}

static void list_method(const char *name)
{
	struct jit_code *code = jit_code_new(METHOD, 16, 1);
	jit_code_set_name(code, name, SIZE_MAX);
	code_map_add(jit->map, code);
}

START_TEST(every_kind_of_frame_gets_a_name)
{
	list_method("Main.run");
	struct managed_function *marker =
		managed_marker_new(&(struct managed_reader){ 0 }, "[frames missing]", NAME_MADE_UP);
	const struct {
		struct frame frame;
		const char *function;
		bool is_real;
	} cases[] = {
		{ native_frame(), "take_note", true },
		{ compiled_frame(METHOD + 5), "Main.run", true },
		{ compiled_frame(2 * METHOD), UNNAMED_JIT_CODE, false },
		{ { .kind = FRAME_KERNEL }, "[kernel]", true },
		{ { .kind = FRAME_NATIVE, .offset = 8 }, "[unknown]", false },
		{ managed_function_frame(marker, 0), "[frames missing]", false },
	};
	for (uint32_t i = 0; i < G_N_ELEMENTS(cases); i++)
		namer_ask(namer, i, &cases[i].frame);
	g_rc_box_release(marker);
	ck_assert(namer_deliver(namer, PATIENCE_US));

	for (uint32_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		ck_assert_str_eq(named[i].function, cases[i].function);
		ck_assert_int_eq(named[i].last.source >= NAME_FROM_SYMBOL_TABLE, cases[i].is_real);
		ck_assert_int_eq(named[i].last.is_managed, i == 1);
		ck_assert_uint_eq(named[i].last.method_offset, i == 1 ? 5 : 0);
	}
}

START_TEST(a_late_name_follows_unless_the_ids_were_reset)
{
	struct frame frame = compiled_frame(METHOD);
	namer_ask(namer, 0, &frame);
	if (_i)
		namer_reset(namer);
	list_method("Main.late");
	ck_assert(namer_deliver(namer, 0));
	ck_assert_str_eq(named[0].function, _i ? UNNAMED_JIT_CODE : "Main.late");
}

START_TEST(each_frame_is_named_once_however_the_calls_alternate)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	const struct frame frames[] = { native_frame(), { .kind = FRAME_KERNEL } };
	for (uint32_t id = 0; id < FRAME_COUNT; id++) {
		namer_ask(namer, id, &frames[id % 2]);
		if (!g_rand_int_range(random, 0, 20))
			namer_deliver(namer, g_rand_int_range(random, 0, 2) * 100);
	}
	ck_assert(namer_deliver(namer, INT64_MAX));
	for (uint32_t id = 0; id < FRAME_COUNT; id++) {
		ck_assert_uint_eq(named[id].times, 1);
		ck_assert_str_eq(named[id].function, id % 2 ? "[kernel]" : "take_note");
	}
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, begin, end);
	tcase_add_test(tests, every_kind_of_frame_gets_a_name);
	tcase_add_loop_test(tests, a_late_name_follows_unless_the_ids_were_reset, 0, 2);
	tcase_add_loop_test(tests, each_frame_is_named_once_however_the_calls_alternate, 0, 5);
}
