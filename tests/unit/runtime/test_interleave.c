/* Managed frames go to their true places, and the store keeps what is in use. */
#include "stacks/runtimes/managed/interleave.h"
#include "stacks/runtimes/table.h"
#include "tests/unit/suite.h"

#define ROOM 128
#define LOOP 0x100
#define COLLECTOR 0x200
#define PART_SIZE 0x100
#define NATIVE_FRAME_SIZE 0x40

static struct managed_store *store;
static struct runtime_file file;

static void set_up(void)
{
	store = managed_store_new(NULL);
	/* With the parts at hand, nothing looks into the image. */
	file = (struct runtime_file){
		.reader = runtime_reader(RUNTIME_PYTHON),
		.image = (struct image *)&file,
		.loop = { LOOP, .size = PART_SIZE },
		.loop_parts = g_array_new(FALSE, FALSE, sizeof(struct range)),
		.collector = g_array_new(FALSE, FALSE, sizeof(struct range)),
	};
	g_array_append_vals(file.collector, &(struct range){ COLLECTOR, .size = PART_SIZE }, 1);
}

static void tear_down(void)
{
	g_array_unref(file.loop_parts);
	g_array_unref(file.collector);
	managed_store_free(store);
}

static void add_function(uint64_t identity, char name)
{
	static struct managed_walk walk;
	walk.code.identity = identity;
	walk.code.parts[CODE_NAME] = (struct code_part){ .size = 1, .width = 1 };
	*(char *)walk.code.words = name;
	managed_store_add(store, file.reader, &walk, 0, NULL);
}

/* A stack is spelt innermost first: a small letter for a managed frame, L for the main loop, C for
 * the collector, R for the rest of the runtime, and X for a library. ? and G are the markers. */
struct made_stack {
	struct frame native[ROOM];
	struct managed_frame managed[ROOM];
	struct managed_thread thread;
	struct interleaving input;
};

static void make(struct made_stack *made, const char *text, uint64_t sp, bool has_addresses)
{
	*made = (struct made_stack){ .thread.end = MANAGED_WHOLE,
				     .input = { .store = store,
						.file = &file,
						.native = made->native,
						.native_end = WALK_REACHED_ROOT,
						.thread = &made->thread,
						.frames = made->managed } };
	for (const char *at = text; *at; at++) {
		if (g_ascii_islower(*at)) {
			uint64_t place = has_addresses ? sp + 8 : IN_NEXT_LOOP;
			add_function(*at, *at);
			made->managed[made->thread.count++] = (struct managed_frame){
				.identity = *at,
				.sp = g_ascii_islower(at[1]) ? 0 : place,
				.address = at - text + 1,
			};
			continue;
		}
		made->native[made->input.native_count++] = (struct frame){
			.image = *at == 'X' ? NULL : file.image,
			/* Past the prologue. */
			.offset = (*at == 'L') * LOOP + (*at == 'C') * COLLECTOR + PART_SIZE - 1,
			.sp = (uint32_t)sp,
		};
		sp += NATIVE_FRAME_SIZE;
	}
}

static char letter_of(const struct frame *frame)
{
	if (frame->kind != FRAME_INTERPRETED)
		return *(frame->image ? &"RLC"[frame->offset / PART_SIZE] : "X");
	if (frame->function == managed_store_marker(store, file.reader, MARKER_MISSING))
		return '?';
	if (frame->function == managed_store_marker(store, file.reader, MARKER_COLLECTION))
		return 'G';
	return *frame->function->name.function;
}

static const char *spell(const struct made_stack *made, uint32_t room)
{
	static char text[ROOM + 1];
	struct frame frames[ROOM];
	uint32_t count;
	bool lacks_frames;
	interleave(&made->input, frames, room, &count, &lacks_frames);
	for (uint32_t i = 0; i < count; i++)
		text[i] = letter_of(&frames[i]);
	text[count] = '\0';
	ck_assert(room < ROOM || lacks_frames == (strchr(text, '?') != NULL));
	return text;
}

static char *random_stack(GRand *random, int longest_run)
{
	GString *text = g_string_new(NULL);
	for (int runs = g_rand_int_range(random, 1, 8); runs--;) {
		for (int i = g_rand_int_range(random, 0, 4); i--;)
			g_string_append_c(text, "RXC"[g_rand_int_range(random, 0, 3)]);
		for (int i = g_rand_int_range(random, 1, longest_run + 1); i--;)
			g_string_append_c(text, (char)g_rand_int_range(random, 'a', 'z'));
		g_string_append_c(text, 'L');
	}
	return g_string_free(g_string_append(text, "RX"), FALSE);
}

START_TEST(any_stack_comes_back_as_it_was)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int turn = 0; turn < 2000; turn++) {
		bool has_addresses = turn % 2;
		g_autofree char *text = random_stack(random, has_addresses ? 5 : 1);
		struct made_stack made;
		/* Only the low half of a stack pointer is kept, and it may wrap. */
		make(&made, text, 0x7f0000000000 - 16 * (uint64_t)(turn % 100), has_addresses);
		ck_assert_str_eq(spell(&made, ROOM), text);

		uint32_t room = g_rand_int_range(random, 1, (int)strlen(text) + 1);
		text[room] = '\0';
		ck_assert_str_eq(spell(&made, room), text);
	}
}
END_TEST

START_TEST(a_chain_that_breaks_anywhere_is_marked_and_keeps_its_order)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	for (int turn = 0; turn < 2000; turn++) {
		g_autofree char *text = random_stack(random, 5);
		struct made_stack made;
		make(&made, text, 0x10000, true);
		made.thread.count = g_rand_int_range(random, 0, (int)made.thread.count);
		made.thread.end = MANAGED_BROKEN;

		/* A run that has lost its outermost frame has no place. */
		uint32_t placed = made.thread.count;
		while (placed && !made.managed[placed - 1].sp)
			placed--;
		GString *expected = g_string_new(NULL);
		uint32_t functions = 0;
		for (const char *at = text; *at; at++)
			if (!g_ascii_islower(*at) || functions++ < placed)
				g_string_append_c(expected, *at);
		g_string_insert_c(expected, (gssize)expected->len - 2, '?');
		ck_assert_str_eq(spell(&made, ROOM), expected->str);
		g_string_free(expected, TRUE);
	}
}
END_TEST

START_TEST(frames_outlast_a_native_walk_that_stops_early)
{
	struct made_stack made;
	make(&made, "XabLRXcLRdLRX", 0x10000, true);
	made.input.native_count = 4;
	made.input.native_end = WALK_NO_RULE;
	ck_assert_str_eq(spell(&made, ROOM), "XabLRXcd");
}
END_TEST

START_TEST(a_run_of_another_stack_is_left_out)
{
	struct made_stack made;
	make(&made, "aLRbLRcLRX", 0x10000, true);
	made.managed[1].sp = 0x90000;
	ck_assert_str_eq(spell(&made, ROOM), "aLRLRL?RX");
}
END_TEST

START_TEST(a_collection_needs_the_flag_and_the_collectors_frame)
{
	struct made_stack made;
	make(&made, "aLRCCRbLRX", 0x10000, true);
	ck_assert_str_eq(spell(&made, ROOM), "aLRCCRbLRX");
	made.thread.is_collecting = true;
	ck_assert_str_eq(spell(&made, ROOM), "aLRCCGRbLRX");

	make(&made, "RaLRX", 0x10000, true);
	made.thread.is_collecting = true;
	ck_assert_str_eq(spell(&made, ROOM), "RaLRX");
}
END_TEST

START_TEST(the_store_keeps_what_each_generation_uses)
{
	enum { USED = 1, UNUSED, FIRST_OTHER };
	add_function(USED, 'u');
	add_function(UNUSED, 'n');
	struct managed_function *held = g_rc_box_acquire(managed_store_find(store, UNUSED));
	uint64_t next = FIRST_OTHER, first_of_last = 0;
	for (uint32_t generation = 0; generation < 3; generation++) {
		ck_assert_str_eq(managed_store_find(store, USED)->name.function, "u");
		for (first_of_last = next; managed_store_generation(store) == generation;) {
			add_function(next++, 'o');
			managed_store_age(store);
		}
		ck_assert_uint_lt(next - first_of_last, 100000);
	}
	ck_assert_ptr_nonnull(managed_store_find(store, first_of_last));
	ck_assert_ptr_null(managed_store_find(store, first_of_last - 1));
	ck_assert_ptr_null(managed_store_find(store, UNUSED));
	ck_assert_str_eq(held->name.function, "n");
	g_rc_box_release(held);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, any_stack_comes_back_as_it_was);
	tcase_add_test(tests, a_chain_that_breaks_anywhere_is_marked_and_keeps_its_order);
	tcase_add_test(tests, frames_outlast_a_native_walk_that_stops_early);
	tcase_add_test(tests, a_run_of_another_stack_is_left_out);
	tcase_add_test(tests, a_collection_needs_the_flag_and_the_collectors_frame);
	tcase_add_test(tests, the_store_keeps_what_each_generation_uses);
}
