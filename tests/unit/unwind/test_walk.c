/* Walks of stacks that are built in an array, frame by frame. */
#include "arch/step.h"
#include "stacks/unwind/walk.h"
#include "tests/unit/unwind/frame_shapes.h"
#include "tests/unit/unwind/own_code.h"

#define BOTTOM 0x70000000u
#define STACK_WORDS 4096
#define TOP (BOTTOM + STACK_WORDS * 8)
#define OTHER_TOP (BOTTOM + STACK_WORDS * 4)
#define MOST_FRAMES 24
#define ROUNDS 2000

static struct own_code code;
static struct rule_store *rules;
static GRand *generator;

static struct {
	uint64_t stack[STACK_WORDS];
	uint64_t ip, sp, fp, bx, ax;
	/* Inside the instruction of each frame, outermost first. */
	uint64_t truth[MOST_FRAMES + 2];
	uint32_t depth;
} thread;

static const struct runtime_unwinder *no_runtime(struct image *image)
{
	return NULL;
}

static void set_up(void)
{
	code = own_code_open();
	rules = rule_store_new(no_runtime);
	generator = g_rand_new_with_seed(15);
}

static void tear_down(void)
{
	g_rand_free(generator);
	rule_store_free(rules);
	image_store_free(code.store);
}

static uint32_t below(uint32_t limit)
{
	return g_rand_int_range(generator, 0, (gint32)limit);
}

static uint64_t *word_at(uint64_t address)
{
	return &thread.stack[(address - BOTTOM) / 8];
}

static void push(uint64_t word)
{
	*word_at(thread.sp -= 8) = word;
}

/* No address of code or of the stack, though it may look like an address. */
static uint64_t garbage(void)
{
	const uint64_t kinds[] = { 0, 0xdeadbeefdeadbeef, 0x1000 + below(1 << 16), below(4096) };
	return kinds[below(G_N_ELEMENTS(kinds))];
}

static void start_thread(void)
{
	memset(&thread, 0, sizeof(thread));
	thread.sp = TOP - 64;
	thread.ip = (uintptr_t)root;
}

static void run_prologue(const char *function)
{
	uint64_t entry = thread.sp, variable = 16 * (uint64_t)below(8);
	thread.ip = (uintptr_t)function;
	if (function == small || function == large || function == without_cfi) {
		thread.sp -= function == small ? 8 : function == large ? 1032 : 24;
	} else if (function == spoils_fp) {
		push(thread.bx);
		push(thread.fp);
		push(0);
		thread.bx = thread.fp = garbage();
	} else if (function == keeps_fp || function == by_rbx) {
		uint64_t *base = function == keeps_fp ? &thread.fp : &thread.bx;
		push(*base);
		*base = thread.sp;
		thread.sp -= variable;
	} else if (function == by_saved_pointer) {
		thread.sp -= variable;
		push(entry);
	} else if (function == by_rax) {
		thread.ax = entry;
		thread.sp -= variable + 8;
	} else if (function == in_red_zone) {
		thread.sp = ((entry - 64) & -256ull) + 192 - 256;
		*word_at(thread.sp + 24) = entry;
		thread.sp -= variable;
		*word_at(thread.sp - 8) = entry;
	} else if (function == switches) {
		push(thread.fp);
		thread.fp = thread.sp;
		thread.sp = OTHER_TOP;
		push(thread.fp);
	}
}

static void call(const char *function)
{
	thread.truth[thread.depth++] = thread.ip - 1;
	push(thread.ip);
	run_prologue(function);
}

static void take_signal(uint64_t sp, const char *handler)
{
	uint64_t context = (sp - 512) & -16ull;
	*word_at(context + SIGNAL_FRAME_FP) = thread.fp;
	*word_at(context + SIGNAL_FRAME_SP) = thread.sp;
	*word_at(context + SIGNAL_FRAME_IP) = thread.ip;
	thread.truth[thread.depth++] = thread.ip;
	thread.truth[thread.depth++] = (uintptr_t)trampoline - 1;
	thread.sp = context;
	push((uintptr_t)trampoline);
	run_prologue(handler);
}

/* A step without CFI loses all registers but three, so no rbx is asked for beyond one. */
static void build_random_stack(bool has_only_cfi)
{
	const char *const functions[] = { small, large, spoils_fp, keeps_fp, by_saved_pointer };
	start_thread();
	for (uint32_t depth = 1 + below(MOST_FRAMES); thread.depth < depth;) {
		const char *function = functions[below(G_N_ELEMENTS(functions))];
		if (below(4))
			call(function);
		else if (has_only_cfi || below(2))
			call(has_only_cfi ? by_rbx : without_cfi);
		else
			take_signal(thread.sp, function);
	}
}

static bool locate(void *data, struct process_address address, struct frame *frame)
{
	*frame = (struct frame){ code.image, .offset = address.value - code.bias };
	return address.value >= (uintptr_t)shapes_start && address.value < (uintptr_t)shapes_end;
}

static bool propose_nothing(void *data, const struct cursor *cursor, bool has_file, unsigned *turn,
			    struct proposal *proposal)
{
	return false;
}

struct result {
	enum walk_end end;
	uint32_t count;
	/* The frames are the innermost of the true ones. */
	bool is_right;
};

/* As perf does, gives the walk the bytes from the stack pointer up to @end. */
static struct result walk_copy(struct walk walk, uint64_t end, uint32_t room)
{
	struct copied_memory copy = { .ranges = { { thread.sp, end - thread.sp,
						    (const uint8_t *)word_at(thread.sp) } } };
	walk.rules = rules;
	walk.locate = locate;
	walk.running_code = &(struct running_code){ .propose = propose_nothing };
	walk.memory = copied_memory_open(&copy);
	struct registers registers = { .known = ALL_REGISTERS };
	registers.values[REGISTER_IP] = thread.ip;
	registers.values[REGISTER_SP] = thread.sp;
	registers.values[REGISTER_FP] = thread.fp;
	registers.values[REGISTER_BX] = thread.bx;
	registers.values[REGISTER_AX] = thread.ax;

	g_autofree struct frame *frames = g_new(struct frame, room);
	struct result result;
	result.end = walk_stack(&walk, &registers, frames, room, &result.count);
	ck_assert_uint_le(result.count, room);
	thread.truth[thread.depth] = thread.ip;
	result.is_right = result.count <= thread.depth + 1;
	for (uint32_t i = 0; result.is_right && i < result.count; i++)
		result.is_right = frames[i].offset + code.bias == thread.truth[thread.depth - i];
	return result;
}

static struct result walk_to(uint64_t end)
{
	return walk_copy((struct walk){ 0 }, end, G_N_ELEMENTS(thread.truth) + 1);
}

/* With the return addresses that the kernel would find along the frame pointers. */
static struct result walk_with_chain(uint64_t end)
{
	uint64_t chain[MOST_FRAMES];
	struct walk walk = { .chain = { chain, 0 } };
	for (uint64_t fp = thread.fp; fp >= BOTTOM && fp < TOP; fp = *word_at(fp))
		chain[walk.chain.count++] = *word_at(fp + 8);
	return walk_copy(walk, end, G_N_ELEMENTS(thread.truth) + 1);
}

#define assert_result(call, expected_end, expected_count)     \
	do {                                                  \
		struct result got = call;                     \
		ck_assert_int_eq(got.end, expected_end);      \
		ck_assert_uint_eq(got.count, expected_count); \
		ck_assert(got.is_right);                      \
	} while (0)
#define assert_whole(call) assert_result(call, WALK_REACHED_ROOT, thread.depth + 1)

START_TEST(random_frames_give_the_chain_that_built_them)
{
	for (int round = 0; round < ROUNDS; round++) {
		build_random_stack(round % 2);
		assert_whole(walk_to(TOP));
		uint32_t room = 1 + below(thread.depth);
		assert_result(walk_copy((struct walk){ 0 }, TOP, room), WALK_TOO_DEEP, room);
	}
}
END_TEST

START_TEST(a_cut_copy_gives_only_true_frames)
{
	unsigned lengthened = 0;
	for (int round = 0; round < ROUNDS; round++) {
		build_random_stack(round % 2);
		uint64_t end = thread.sp + below(TOP - 64 - thread.sp);
		struct result plain = walk_to(end), chained = walk_with_chain(end);
		ck_assert(plain.is_right && chained.is_right && chained.count >= plain.count);
		ck_assert_int_eq(plain.end == WALK_REACHED_ROOT, plain.count > thread.depth);
		ck_assert_int_eq(chained.end == WALK_REACHED_ROOT, chained.count > thread.depth);
		lengthened += chained.count > plain.count;
	}
	ck_assert_uint_gt(lengthened, 0);
}
END_TEST

/* Without CFI the walk may fall back on the frame pointer, and so pass over a smashed frame. */
START_TEST(a_smashed_stack_has_no_false_root)
{
	unsigned broken = 0;
	for (int round = 0; round < ROUNDS; round++) {
		build_random_stack(true);
		uint64_t root_slot = TOP - 72;
		for (uint32_t left = 1 + below(40); left; left--)
			*word_at(thread.sp + below(root_slot - thread.sp)) = garbage();
		struct result result = walk_to(TOP);
		ck_assert(result.is_right);
		ck_assert_int_eq(result.end == WALK_REACHED_ROOT, result.count > thread.depth);
		broken += result.end != WALK_REACHED_ROOT;
	}
	ck_assert_uint_gt(broken, ROUNDS / 4);
}
END_TEST

/* All of these return, so in a thread that has crashed none can be a first function. */
START_TEST(a_stack_of_noise_has_no_root)
{
	const char *const functions[] = { small,    large,	 spoils_fp,	   keeps_fp,
					  by_rbx,   without_cfi, by_saved_pointer, by_rax,
					  switches, in_red_zone, trampoline };
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t noise[4 + 256];
		for (size_t i = 0; i < G_N_ELEMENTS(noise); i++) {
			const uint64_t kinds[] = {
				garbage(), TOP - below(2048), TOP - 8 * below(256),
				(uintptr_t)functions[below(G_N_ELEMENTS(functions))]
			};
			noise[i] = kinds[below(G_N_ELEMENTS(kinds))];
		}
		start_thread();
		thread.ip = (uintptr_t)functions[below(G_N_ELEMENTS(functions))];
		thread.sp = TOP - 2048;
		thread.fp = noise[0];
		thread.bx = noise[1];
		thread.ax = noise[2];
		memcpy(word_at(thread.sp), noise + 4, 2048);
		struct walk walk = { .has_crashed = true, .chain = { noise, below(32) } };
		ck_assert_int_ne(walk_copy(walk, TOP, 1 + below(64)).end, WALK_REACHED_ROOT);
	}
}
END_TEST

START_TEST(a_scratch_register_counts_only_if_it_leads_behind_a_call)
{
	start_thread();
	call(small);
	call(by_rax);
	call(small);
	assert_whole(walk_to(TOP));
	*word_at(thread.ax = thread.sp) = (uintptr_t)large + 7;
	assert_result(walk_to(TOP), WALK_NO_REGISTER, 2);
}
END_TEST

START_TEST(a_pointer_in_the_red_zone_is_found_again_in_the_realigned_frame)
{
	for (int round = 0; round < 100; round++) {
		start_thread();
		call(small);
		uint64_t outer_entry = thread.sp + 8;
		call(large);
		call(keeps_fp);
		call(in_red_zone);
		assert_whole(walk_to(TOP));
		/* It leads behind a call too, but the prologue would have put its frame elsewhere.
		 */
		uint64_t frame = (thread.sp & -256ull) + 192;
		*word_at(frame + 24) = outer_entry;
		assert_result(walk_to(TOP), WALK_UNREADABLE, 1);
	}
}
END_TEST

START_TEST(the_chain_leads_to_another_stack_while_each_frame_is_a_link)
{
	const char *outermost = _i & 1 ? small : keeps_fp;
	start_thread();
	call(keeps_fp);
	call(outermost);
	call(keeps_fp);
	if (_i & 2) {
		take_signal(OTHER_TOP, keeps_fp);
	} else {
		call(switches);
		call(keeps_fp);
	}
	call(small);
	assert_whole(walk_to(TOP));
	assert_result(walk_to(OTHER_TOP), WALK_UNREADABLE, thread.depth - (_i & 2 ? 2 : 3));
	if (outermost == keeps_fp)
		assert_whole(walk_with_chain(OTHER_TOP));
	else
		assert_result(walk_with_chain(OTHER_TOP), WALK_UNREADABLE, thread.depth - 1);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, random_frames_give_the_chain_that_built_them);
	tcase_add_test(tests, a_cut_copy_gives_only_true_frames);
	tcase_add_test(tests, a_smashed_stack_has_no_false_root);
	tcase_add_test(tests, a_stack_of_noise_has_no_root);
	tcase_add_test(tests, a_scratch_register_counts_only_if_it_leads_behind_a_call);
	tcase_add_test(tests, a_pointer_in_the_red_zone_is_found_again_in_the_realigned_frame);
	tcase_add_loop_test(tests, the_chain_leads_to_another_stack_while_each_frame_is_a_link, 0,
			    4);
}
