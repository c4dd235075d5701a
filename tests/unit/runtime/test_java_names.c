/* A frame has its own methods or none, whenever the JVM replaces them. */
#include "base/clock.h"
#include "stacks/runtimes/engine/access.h"
#include "tests/unit/runtime/made_jvm.h"
#include "tests/unit/suite.h"

static struct made_jvm jvm;
/* After so many more reads, the next generation takes the place of the first. */
static int reads_left;
static void *names;

static size_t read_jvm(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	if (reads_left-- == 0)
		make_jvm(&jvm, jvm.instance.version, 1);
	if (address < CODE_HEAP || address >= MEMORY_END)
		return 0;
	size = MIN(size, MEMORY_END - address);
	memcpy(to, made_at(&jvm, address), size);
	return size;
}

static struct target_memory memory = { .read = read_jvm };
static struct runtime_file file;
static const struct engine_target target = { .file = &file,
					     .memory = &memory,
					     .fresh_memory = &memory };

static void tear_down(void)
{
	g_clear_pointer(&names, hotspot_names_free);
}

static void start(uint32_t version)
{
	tear_down();
	make_jvm(&jvm, version, 0);
	reads_left = -1;
	names = hotspot_names_new(&target, &jvm.instance);
}

/* Good until the next call. */
static const char *name_at(struct engine_frame frame, uint64_t time)
{
	static char result[128];
	struct engine_site site = { 0 };
	if (!hotspot_name(names, &frame, time, &site))
		return "none";
	g_autoptr(GString) text = g_string_new(NULL);
	append_site(text, &site);
	g_strlcpy(result, text->str, sizeof(result));
	return result;
}

static const char *name(struct engine_frame frame)
{
	return name_at(frame, clock_now());
}

/* The time of a sample, which the clock has passed. */
static uint64_t take_sample(void)
{
	uint64_t time = clock_now();
	while (clock_now() == time)
		continue;
	return time;
}

static struct engine_frame compiled(int generation, uint32_t position)
{
	return (struct engine_frame){ hotspot_nmethod_identity(NMETHOD, 1 + generation),
				      { NMETHOD, METHOD_AT(OUTER) },
				      position,
				      .kind = HOTSPOT_COMPILED_INNERMOST };
}

static struct engine_frame interpreted(enum made_method method, uint32_t position)
{
	struct hotspot_method found;
	ck_assert(hotspot_read_method(hotspot_layout_of(&jvm.instance),
				      &(struct engine_source){ .memory = &memory },
				      METHOD_AT(method), &found));
	return (struct engine_frame){
		found.identity, { METHOD_AT(method) }, position, .kind = HOTSPOT_INTERPRETED
	};
}

START_TEST(test_positions)
{
	start(_i ? 25 : 8);
	ck_assert_str_eq(name(compiled(0, 1)), "a.B0.outer0:11");
	ck_assert_str_eq(name(compiled(0, BEFORE_CHECK)), "a.B0.inner0:23 a.B0.outer0:12?");
	ck_assert_str_eq(name(compiled(0, BEFORE_CHECK + 10)), "a.B0.inner0:23 a.B0.outer0:12?");
	ck_assert_str_eq(name(compiled(0, BEFORE_CALL)), "a.B0.outer0:15?");
	ck_assert_str_eq(name(compiled(0, AFTER_CALL)), "a.B0.outer0:15");
	ck_assert_str_eq(name(compiled(0, EPILOGUE)), "a.B0.outer0:0?");
	ck_assert_str_eq(name(interpreted(MAIN, 7)), "a.B0.main0:4");
	ck_assert_str_eq(name(interpreted(MAIN, HOTSPOT_NO_POSITION)), "a.B0.main0:1");
	ck_assert_str_eq(name(interpreted(MAIN, HOTSPOT_AFTER_RETURN)), "a.B0.main0:0");
	ck_assert_str_eq(name(interpreted(MAIN, 20)), "none");
}

START_TEST(test_a_null_check_has_the_record_of_its_trap)
{
	start(25);
	put(&jvm, DEBUG_DATA + 96, 1, 4);
	put(&jvm, DEBUG_DATA + 100, BEFORE_CALL | (uint64_t)TRAP << 32, 8);
	ck_assert_str_eq(name(compiled(0, BEFORE_CALL)), "a.B0.inner0:23 a.B0.outer0:12?");
}

START_TEST(test_a_loop_keeps_to_its_own_record)
{
	start(25);
	const int loop = BEFORE_CHECK + 9;
	/* jne */
	put(&jvm, CODE + AFTER_CALL, 0x75 | (uint8_t)(loop - AFTER_CALL - 2) << 8, 2);
	ck_assert_str_eq(name(compiled(0, loop + 1)), "a.B0.outer0:15?");
}

START_TEST(test_full_records_are_no_guess)
{
	start(25);
	put(&jvm, DEBUG_DATA + 0x100, 1, 4);
	ck_assert_str_eq(name(compiled(0, BEFORE_CHECK)), "a.B0.outer0:15");
}

/* A record, the start of the code, and the bounds of the records. */
static const uint64_t wiped_words[] = { DEBUG_DATA + 48, NMETHOD + 80, NMETHOD + 104 };

START_TEST(test_a_wiped_word_leads_to_no_guess)
{
	start(25);
	put(&jvm, wiped_words[_i], 0, 8);
	ck_assert_str_eq(name(compiled(0, AFTER_CALL)), "none");
}

START_TEST(test_freed_code_that_is_still_intact)
{
	start(25);
	put(&jvm, NMETHOD - 4, false, 1);
	ck_assert_str_eq(name(compiled(0, AFTER_CALL)), "none");
}

START_TEST(test_a_class_that_is_replaced_at_any_read)
{
	for (int reads = 0, is_done = false; !is_done; reads++) {
		start(25);
		struct engine_frame frame = _i ? compiled(0, TRAP + 5) : interpreted(INNER, 4);
		reads_left = reads;
		const char *found = name(frame);
		is_done = reads_left >= 0;
		if (is_done || strcmp(found, "none") != 0)
			ck_assert_str_eq(found,
					 _i ? "a.B0.inner0:23 a.B0.outer0:12" : "a.B0.inner0:23");

		reads_left = -1;
		make_jvm(&jvm, 25, 1);
		ck_assert_str_eq(name(compiled(1, TRAP + 5)), "a.B1.inner1:23 a.B1.outer1:12");
		ck_assert_str_eq(name(interpreted(INNER, 4)), "a.B1.inner1:23");
	}
}

/* The constants that name INNER, and other texts of the same lengths. */
static const struct {
	int index;
	const char *text;
} reused_symbols[] = { { 1, "C.java" }, { 2, "(J)V" }, { 3 + INNER, "inner1" } };

START_TEST(test_an_unloaded_class_that_has_lost_only_a_symbol)
{
	start(25);
	struct engine_frame frame = interpreted(INNER, 4);
	put(&jvm, put_symbol(&jvm, reused_symbols[_i].index, reused_symbols[_i].text) + 2, 77, 2);
	ck_assert_str_eq(name(frame), "none");
}

/* The block of freed code is in use again, and its new header has not been written yet. */
START_TEST(test_an_old_header_that_leads_to_a_new_class)
{
	start(25);
	if (_i)
		ck_assert_str_eq(name(compiled(0, AFTER_CALL)), "a.B0.outer0:15");
	uint64_t time = take_sample();
	put_class(&jvm, 1);
	put_counters(&jvm, 1);
	ck_assert_str_eq(name_at(compiled(0, TRAP + 5), time), "none");
}

START_TEST(test_code_that_outlives_an_unloading)
{
	start(25);
	uint64_t time = take_sample();
	put_counters(&jvm, 1);
	ck_assert_str_eq(name_at(compiled(0, AFTER_CALL), time), "a.B0.outer0:15");
}

START_TEST(test_a_method_that_a_redefinition_has_freed)
{
	start(25);
	ck_assert_str_eq(name(compiled(0, AFTER_CALL)), "a.B0.outer0:15");
	put(&jvm, CAN_REDEFINE, true, 1);
	put_class(&jvm, 1);
	put_nmethod(&jvm, 1);
	ck_assert_str_eq(name(compiled(1, AFTER_CALL)), "a.B1.outer1:15");
}

static const struct {
	const char *text, *shown;
} loaders[] = { { "'app'", NULL }, { "'a @b' @1f", "a @b" }, { "a.Loader @1f", "a.Loader" } };

START_TEST(test_a_loader_and_a_hash)
{
	start(25);
	struct engine_frame before = interpreted(MAIN, 0);
	put_loader(&jvm, loaders[_i].text);
	ck_assert_str_eq(name(before), "none");
	struct engine_frame frame = interpreted(MAIN, 0);
	struct engine_site site = { 0 };
	ck_assert(hotspot_name(names, &frame, clock_now(), &site));
	ck_assert_pstr_eq(site.lines[0].local_file, loaders[_i].shown);
	ck_assert(!strstr(site.lines[0].signature, SERIAL_MARK) == !loaders[_i].shown);
}

static char *signature_at(struct engine_frame frame, uint64_t time, struct site_span *span)
{
	struct engine_site site = { 0 };
	ck_assert(hotspot_name(names, &frame, time, &site));
	*span = site.span;
	return g_strdup(site.lines[0].signature);
}

/* In Java 8 it has the identity of the class that has gone. */
START_TEST(test_a_namesake_at_the_same_addresses)
{
	start(8);
	put_loader(&jvm, "");
	struct site_span first, second;
	struct engine_frame frame = _i ? compiled(0, AFTER_CALL) : interpreted(OUTER, 0);
	g_autofree char *original = signature_at(interpreted(OUTER, 0), take_sample(), &first);
	uint64_t time = take_sample();
	put(&jvm, UNLOADED_COUNT, 1, 8);
	put(&jvm, METHOD_AT(INNER) + 0x40 + 40, 1, 1);
	ck_assert_str_eq(name_at(interpreted(OUTER, 0), time), "none");
	g_autofree char *edited = signature_at(frame, take_sample(), &second);
	ck_assert_str_ne(original, edited);
	ck_assert(first.end && (_i ? !second.end : second.start > first.end));
}

START_TEST(test_a_class_of_the_application_outlives_an_unloading)
{
	start(8);
	put_loader(&jvm, "");
	put(&jvm, SYSTEM_LOADER, 1, 8);
	uint64_t time = take_sample();
	put(&jvm, UNLOADED_COUNT, 1, 8);
	ck_assert_str_eq(name_at(interpreted(MAIN, 0), time), "a.B0.main0:1");
}

static const char *name_late(struct engine_frame frame, uint64_t time)
{
	struct stepped_frame stepped = { .raw = frame };
	hotspot_review(names, time, &stepped, 1);
	return name_at(stepped.raw, time);
}

START_TEST(test_a_walk_after_an_unloading)
{
	start(25);
	ck_assert_str_eq(name_late(interpreted(MAIN, 0), 1), "a.B0.main0:1");
	uint64_t time = take_sample();
	put(&jvm, UNLOADED_COUNT, 1, 8);
	ck_assert_str_eq(name_late(interpreted(MAIN, 0), time), "a.B0.main0:1");
	ck_assert_str_eq(name_late(interpreted(INNER, 0), time), "none");
	ck_assert_str_eq(name_late(compiled(0, AFTER_CALL), time), "none");
	ck_assert_str_eq(name_late(interpreted(OUTER, 0), clock_now()), "a.B0.outer0:11");
}

START_TEST(test_a_walk_after_code_may_have_been_freed)
{
	start(25);
	ck_assert_str_eq(name_late(compiled(0, AFTER_CALL), 1), "a.B0.outer0:15");
	uint64_t time = take_sample();
	put(&jvm, COLLECTIONS, 1, 4);
	ck_assert_str_eq(name_late(compiled(0, AFTER_CALL), time), "a.B0.outer0:15");
	put_nmethod(&jvm, 1);
	ck_assert_str_eq(name_late(compiled(1, AFTER_CALL), time), "none");
	ck_assert_str_eq(name_late(interpreted(INNER, 0), time), "a.B0.inner0:21");
	ck_assert_str_eq(name_late(compiled(1, AFTER_CALL), clock_now()), "a.B0.outer0:15");
}

/* Another class had its addresses at the sample. */
START_TEST(test_a_class_that_has_gone_and_come_back)
{
	start(25);
	ck_assert_str_eq(name_late(interpreted(MAIN, 0), 1), "a.B0.main0:1");
	uint64_t time = take_sample();
	put(&jvm, UNLOADED_COUNT, 2, 8);
	ck_assert_str_eq(name_late(interpreted(MAIN, 0), time), "none");
	ck_assert_str_eq(name_late(interpreted(MAIN, 0), clock_now()), "a.B0.main0:1");
}

/* Code has been freed twice, and the block of the first is in use again, with its old header. A
 * loop's entry is no Method's code either. */
START_TEST(test_a_header_that_has_come_back)
{
	start(25);
	ck_assert_str_eq(name_late(compiled(0, AFTER_CALL), 1), "a.B0.outer0:15");
	uint64_t time = take_sample();
	put(&jvm, COLLECTIONS, 2, 4);
	put(&jvm, METHOD_AT(OUTER) + 16, 0, 8);
	put(&jvm, POOL + 0x210, _i ? NMETHOD : 0, 8);
	struct stepped_frame stack[] = { { .raw = interpreted(INNER, 0) },
					 { .raw = compiled(0, AFTER_CALL) },
					 { .raw = interpreted(MAIN, 0) } };
	stack[1].raw.kind = HOTSPOT_COMPILED_CALLER;
	ck_assert_uint_eq(hotspot_review(names, time, stack, 3), _i ? 0 : 2);
	ck_assert_str_eq(name_at(stack[1].raw, time), _i ? "a.B0.outer0:15" : "none");
}

/* Without its symbols, nothing tells when such a JVM frees code. */
START_TEST(test_a_stripped_old_jvm_is_cut_at_code_that_is_new)
{
	start(17);
	for (int is_known = false; is_known <= true; is_known++) {
		struct stepped_frame stack[] = { { .raw = interpreted(INNER, 0) },
						 { .raw = compiled(0, AFTER_CALL) },
						 { .raw = interpreted(MAIN, 0) } };
		stack[1].raw.kind = HOTSPOT_COMPILED_CALLER + _i;
		ck_assert_uint_eq(hotspot_review(names, take_sample(), stack, 3), is_known ? 0 : 2);
	}
}

START_TEST(test_a_walk_of_a_sample_from_before_the_first_look)
{
	start(25);
	put(&jvm, COLLECTIONS, _i ? 0 : 2, 4);
	hotspot_names_free(names);
	names = hotspot_names_new(&target, &jvm.instance);
	struct stepped_frame stepped = { .raw = compiled(0, AFTER_CALL) };
	ck_assert_int_eq(hotspot_review(names, 1, &stepped, 1), !_i);
	ck_assert_str_eq(name(stepped.raw), _i ? "a.B0.outer0:15" : "none");
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, tear_down);
	tcase_add_loop_test(tests, test_positions, 0, 2);
	tcase_add_test(tests, test_a_null_check_has_the_record_of_its_trap);
	tcase_add_test(tests, test_a_loop_keeps_to_its_own_record);
	tcase_add_test(tests, test_full_records_are_no_guess);
	tcase_add_test(tests, test_a_walk_after_an_unloading);
	tcase_add_loop_test(tests, test_a_wiped_word_leads_to_no_guess, 0,
			    G_N_ELEMENTS(wiped_words));
	tcase_add_test(tests, test_a_walk_after_code_may_have_been_freed);
	tcase_add_loop_test(tests, test_a_walk_of_a_sample_from_before_the_first_look, 0, 2);
	tcase_add_loop_test(tests, test_an_unloaded_class_that_has_lost_only_a_symbol, 0,
			    G_N_ELEMENTS(reused_symbols));
	tcase_add_loop_test(tests, test_an_old_header_that_leads_to_a_new_class, 0, 2);
	tcase_add_test(tests, test_a_class_that_has_gone_and_come_back);
	tcase_add_loop_test(tests, test_a_header_that_has_come_back, 0, 2);
	tcase_add_loop_test(tests, test_a_loader_and_a_hash, 0, G_N_ELEMENTS(loaders));
	tcase_add_loop_test(tests, test_a_namesake_at_the_same_addresses, 0, 2);
	tcase_add_test(tests, test_a_class_of_the_application_outlives_an_unloading);
	tcase_add_loop_test(tests, test_a_stripped_old_jvm_is_cut_at_code_that_is_new, 0,
			    HOTSPOT_STUB - HOTSPOT_COMPILED_CALLER + 1);
	tcase_add_test(tests, test_code_that_outlives_an_unloading);
	tcase_add_test(tests, test_a_method_that_a_redefinition_has_freed);
	tcase_add_test(tests, test_freed_code_that_is_still_intact);
	tcase_add_loop_test(tests, test_a_class_that_is_replaced_at_any_read, 0, 2);
}
