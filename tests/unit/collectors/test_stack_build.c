/* stack_build() on arrays of words. The code that they name is this program's own. */
#include <unistd.h>

#include "stacks/stack_build.h"
#include "stacks/target/image/image.h"
#include "tests/unit/suite.h"

/* Each label is inside a function, just behind a call unless it is the innermost. */
extern const char in_leaf[], in_middle[], in_switch[], in_root[], in_bare[], behind_no_call[];

// clang-format off
__asm__(".pushsection .text\n"
	".cfi_startproc; nop; in_leaf: ret; .cfi_endproc\n"
	".cfi_startproc; push %rax; .cfi_def_cfa_offset 16; call *%rax; in_middle:\n"
	".fill 8, 1, 0x90; behind_no_call: ud2; .cfi_endproc\n"
	/* The CFA is *(sp + 8) + 16. */
	".cfi_startproc; .cfi_signal_frame; .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 16\n"
	"call *%rax; in_switch: ud2; .cfi_endproc\n"
	".cfi_startproc; .cfi_undefined %rip; call *%rax; in_root: ud2; .cfi_endproc\n"
	"call *%rax; in_bare: ud2\n"
	".popsection");
// clang-format on

#define LEAF ((uint64_t)in_leaf)
#define MIDDLE ((uint64_t)in_middle)
#define SWITCH ((uint64_t)in_switch)
#define ROOT ((uint64_t)in_root)
#define BARE ((uint64_t)in_bare)
#define KERNEL 0xffffffff81000000
#define NOWHERE 0x1230
#define STACK 0x70000
#define OTHER_STACK 0x50000
#define MAX_DEPTH 8

#define COUNT(...) (sizeof((uint64_t[]){ __VA_ARGS__ }) / 8)
#define WORDS(...) keep((uint64_t[]){ __VA_ARGS__ }, COUNT(__VA_ARGS__)), COUNT(__VA_ARGS__)
#define EXPECT(end, ...) expect(end, WORDS(__VA_ARGS__))

static struct scope scope = { .kind = SCOPE_ALL };
static struct image_store *images;
static struct stack_context context;
static struct thread_capture thread;
static struct registers registers;
static struct copied_memory copy;

/* A copy that lasts as long as the capture. */
static const uint64_t *keep(const uint64_t *words, size_t count)
{
	static uint64_t pool[1024];
	static size_t used;
	used += count;
	ck_assert_uint_le(used, G_N_ELEMENTS(pool));
	return memcpy(pool + used - count, words, count * sizeof(*words));
}

static void set_up(void)
{
	images = image_store_new(NULL);
	context = (struct stack_context){ .max_depth = MAX_DEPTH,
					  .processes = process_table_new(&scope, images) };
	stack_context_init(&context);
	struct process *process =
		process_table_thread(context.processes, getpid(), getpid())->process;
	registers = (struct registers){ 0 };
	copy = (struct copied_memory){ 0 };
	thread = (struct thread_capture){ .process = process,
					  .time = CAPTURED_NOW,
					  .kernel_limit = 4,
					  .walked.stamp = process->space.stamp,
					  .registers = &registers,
					  .memory = copied_memory_open(&copy) };
}

static void tear_down(void)
{
	stack_context_clear(&context);
	process_table_free(context.processes);
	image_store_free(images);
}

static void start_at(uint64_t ip, const uint64_t *stack, size_t count)
{
	register_set(&registers, REGISTER_IP, ip);
	register_set(&registers, REGISTER_SP, STACK);
	copy.ranges[0] = (struct memory_range){ STACK, count * 8, (const uint8_t *)stack };
	copied_memory_open(&copy);
}

static void resume_at(uint64_t ip, const uint64_t *stack, size_t count)
{
	start_at(ip, stack, count);
	thread.starts_at_caller = true;
}

static struct frame frame_at(uint64_t address)
{
	struct frame frame = { .kind = FRAME_NATIVE, .offset = address };
	if (address >= KERNEL || address == KERNEL_FRAMES_LEFT_OUT)
		frame.kind = FRAME_KERNEL;
	else
		process_locate(thread.process, (struct process_address){ address }, &frame);
	return frame;
}

static void expect(enum walk_end end, const uint64_t *addresses, size_t count)
{
	g_autoptr(stack) stack = stack_build(&context, &thread);
	ck_assert_int_eq(stack->end, end);
	ck_assert_uint_eq(stack->depth, count);
	for (size_t i = 0; i < count; i++) {
		struct frame frame = frame_at(addresses[i]);
		ck_assert_int_eq(stack->frames[i].kind, frame.kind);
		ck_assert_ptr_eq(stack->frames[i].image, frame.image);
		ck_assert_uint_eq(stack->frames[i].offset, frame.offset);
	}
}

START_TEST(kernel_frames_come_before_the_walk)
{
	thread.kernel = (struct addresses){ WORDS(KERNEL, KERNEL + 32) };
	EXPECT(WALK_REACHED_ROOT, KERNEL, KERNEL + 31);
	start_at(LEAF, WORDS(MIDDLE, 0, ROOT));
	EXPECT(WALK_REACHED_ROOT, KERNEL, KERNEL + 31, LEAF, MIDDLE - 1, ROOT - 1);
}
END_TEST

START_TEST(a_kernel_chain_of_full_length_is_marked_as_cut)
{
	thread.kernel = (struct addresses){ WORDS(KERNEL, KERNEL + 32) };
	thread.kernel_limit = 2;
	start_at(LEAF, WORDS(ROOT));
	EXPECT(WALK_REACHED_ROOT, KERNEL, KERNEL + 31, KERNEL_FRAMES_LEFT_OUT, LEAF, ROOT - 1);

	thread.kernel = (struct addresses){ WORDS(0) };
	thread.kernel_limit = 1;
	g_autoptr(stack) hidden = stack_build(&context, &thread);
	ck_assert_uint_eq(hidden->depth, 3);
}
END_TEST

START_TEST(the_walk_goes_on_behind_walked_frames)
{
	thread.walked.frames = (struct addresses){ WORDS(LEAF, MIDDLE - 1) };
	resume_at(MIDDLE, WORDS(0, ROOT));
	EXPECT(WALK_REACHED_ROOT, LEAF, MIDDLE - 1, MIDDLE - 1, ROOT - 1);
	resume_at(MIDDLE, WORDS(0));
	EXPECT(WALK_UNREADABLE, LEAF, MIDDLE - 1, MIDDLE - 1);
	thread.walked.end = WALK_NO_RULE;
	EXPECT(WALK_NO_RULE, LEAF, MIDDLE - 1);
	thread.walked.frames = (struct addresses){ WORDS(LEAF, NOWHERE, MIDDLE - 1) };
	EXPECT(WALK_NO_MAPPING, LEAF);
}
END_TEST

START_TEST(a_step_without_cfi_must_have_led_behind_a_call)
{
	thread.walked.frames = (struct addresses){ WORDS(LEAF, BARE - 1) };
	resume_at(MIDDLE, WORDS(0, ROOT));
	EXPECT(WALK_REACHED_ROOT, LEAF, BARE - 1, MIDDLE - 1, ROOT - 1);
	resume_at((uint64_t)behind_no_call, WORDS(0, ROOT));
	EXPECT(WALK_NO_RULE, LEAF, BARE - 1);
}
END_TEST

START_TEST(cfi_leads_to_another_stack)
{
	const uint64_t other[] = { 0, MIDDLE, 0, ROOT };
	start_at(LEAF, WORDS(SWITCH, 0, OTHER_STACK));
	EXPECT(WALK_UNREADABLE, LEAF, SWITCH - 1);
	copy.ranges[1] = (struct memory_range){ OTHER_STACK, sizeof(other),
						(const uint8_t *)keep(other, 4) };
	EXPECT(WALK_REACHED_ROOT, LEAF, SWITCH - 1, MIDDLE - 1, ROOT - 1);
}
END_TEST

static struct mapping *own_mapping(void)
{
	return address_space_find(&thread.process->space, (struct process_address){ LEAF });
}

START_TEST(an_outdated_walk_stands_where_its_rules_still_hold)
{
	thread.walked.frames = (struct addresses){ WORDS(LEAF, MIDDLE - 1) };
	resume_at(ROOT, WORDS(0));
	thread.process->space.stamp++;
	EXPECT(WALK_REACHED_ROOT, LEAF, MIDDLE - 1, ROOT - 1);

	own_mapping()->stamp = thread.process->space.stamp;
	EXPECT(WALK_NO_RULE, LEAF);
	for (int32_t size = 8; size <= 16; size += 8)
		thread.walked.rules_hash =
			rule_hash(thread.walked.rules_hash,
				  (struct rule){ .kind = RULE_CFA_FROM_SP, .cfa_offset = size });
	EXPECT(WALK_REACHED_ROOT, LEAF, MIDDLE - 1, ROOT - 1);
}
END_TEST

START_TEST(no_frame_is_named_by_mappings_from_a_later_time)
{
	thread.time = thread.process->read_time - 1;
	thread.kernel = (struct addresses){ WORDS(KERNEL) };
	start_at(LEAF, WORDS(ROOT));
	EXPECT(WALK_NO_MAPPING, KERNEL);
	thread.walked.frames = (struct addresses){ WORDS(LEAF) };
	EXPECT(WALK_NO_MAPPING, KERNEL);
}
END_TEST

START_TEST(the_depth_limit_holds_in_every_part)
{
	const uint64_t all[] = { KERNEL, KERNEL + 31, LEAF, MIDDLE - 1, MIDDLE - 1, ROOT - 1 };
	thread.kernel = (struct addresses){ WORDS(KERNEL, KERNEL + 32) };
	thread.walked.frames = (struct addresses){ WORDS(LEAF, MIDDLE - 1) };
	resume_at(MIDDLE, WORDS(0, ROOT));
	thread.process->space.stamp += _i;
	for (context.max_depth = 1; context.max_depth < G_N_ELEMENTS(all); context.max_depth++)
		expect(WALK_TOO_DEEP, all, context.max_depth);
	expect(WALK_REACHED_ROOT, all, G_N_ELEMENTS(all));
}
END_TEST

START_TEST(the_end_of_an_exec_has_kernel_frames_alone)
{
	thread.kernel = (struct addresses){ WORDS(KERNEL) };
	start_at(NOWHERE, WORDS(ROOT));
	EXPECT(WALK_NO_MAPPING, KERNEL);
	thread.may_be_in_exec = true;
	EXPECT(WALK_REACHED_ROOT, KERNEL);
	start_at(LEAF, WORDS(NOWHERE));
	EXPECT(WALK_NO_MAPPING, KERNEL, LEAF);
}
END_TEST

START_TEST(a_crash_at_a_bad_pointer_has_its_callers)
{
	const uint64_t pointer = _i ? NOWHERE : 0;
	thread.has_crashed = true;
	start_at(pointer, WORDS(MIDDLE, 0, ROOT));
	EXPECT(WALK_REACHED_ROOT, pointer, MIDDLE - 1, ROOT - 1);
	start_at(pointer, WORDS((uint64_t)behind_no_call, 0, ROOT));
	EXPECT(WALK_NO_MAPPING, pointer);
}
END_TEST

START_TEST(the_agents_frames_are_left_out_of_its_events)
{
	struct mapped_file agent = { .path = "/gone/libprofd-preload.so",
				     .start = { 0x10000 },
				     .end = { 0x20000 } };
	address_space_map(&thread.process->space, &agent, 0, thread.process->space.stamp);
	thread.walked.frames = (struct addresses){ WORDS(0x10010, LEAF, 0x10020, ROOT - 1) };
	thread.walked.end = WALK_REACHED_ROOT;
	EXPECT(WALK_REACHED_ROOT, 0x10010, LEAF, 0x10020, ROOT - 1);
	thread.is_in_agent = true;
	EXPECT(WALK_REACHED_ROOT, LEAF, ROOT - 1);
}
END_TEST

START_TEST(a_chain_of_frame_pointers_is_whole_if_it_has_led_to_a_root)
{
	context.frame_pointers_only = true;
	thread.walked =
		(struct walked_frames){ { WORDS(LEAF, ROOT - 1, NOWHERE) }, .end = WALK_NO_RULE };
	EXPECT(WALK_REACHED_ROOT, LEAF, ROOT - 1);
	thread.walked.frames = (struct addresses){ WORDS(LEAF, MIDDLE - 1) };
	EXPECT(WALK_NO_RULE, LEAF, MIDDLE - 1);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, kernel_frames_come_before_the_walk);
	tcase_add_test(tests, a_kernel_chain_of_full_length_is_marked_as_cut);
	tcase_add_test(tests, the_walk_goes_on_behind_walked_frames);
	tcase_add_test(tests, a_step_without_cfi_must_have_led_behind_a_call);
	tcase_add_test(tests, cfi_leads_to_another_stack);
	tcase_add_test(tests, an_outdated_walk_stands_where_its_rules_still_hold);
	tcase_add_test(tests, no_frame_is_named_by_mappings_from_a_later_time);
	tcase_add_loop_test(tests, the_depth_limit_holds_in_every_part, 0, 2);
	tcase_add_test(tests, the_end_of_an_exec_has_kernel_frames_alone);
	tcase_add_loop_test(tests, a_crash_at_a_bad_pointer_has_its_callers, 0, 2);
	tcase_add_test(tests, the_agents_frames_are_left_out_of_its_events);
	tcase_add_test(tests, a_chain_of_frame_pointers_is_whole_if_it_has_led_to_a_root);
}
