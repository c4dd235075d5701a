/* Perf maps and jitdump files, as they grow, are rewritten, or are not what they claim. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "stacks/runtimes/jit/code_file.h"
#include "stacks/target/image/safe_open.h"
#include "tests/unit/suite.h"

static struct code_map *map;
static struct code_file *file;
static int writer;

static void follow(code_reader *read)
{
	map = code_map_new(NULL);
	writer = memfd_create("list", 0);
	file = code_file_new(dup(writer), "list", read, map);
}

static void stop_following(void)
{
	g_clear_pointer(&file, code_file_free);
	g_clear_pointer(&map, code_map_free);
}

static void append(const void *bytes, size_t size)
{
	ck_assert_int_eq(write(writer, bytes, size), size);
}

static void append_text(const char *text)
{
	append(text, strlen(text));
}

static const struct jit_code *code_at(uint64_t address, uint64_t time)
{
	ck_assert(code_file_read(file, SIZE_MAX));
	code_map_advance(map, time);
	return code_map_find(map, address);
}

static const char *name_at(uint64_t address)
{
	const struct jit_code *code = code_at(address, UINT64_MAX);
	return code ? code->name : "nothing";
}

START_TEST(a_map_is_read_as_runtimes_write_it)
{
	follow(perf_map_read);
	append_text("1000 10 JS:*f /a b.js:1:2\n"
		    "0x0000000000002000 0x0000000000000010 int a.B.c(int, long)\n"
		    "the rest of a name\n\n"
		    "  3ABC\t1F  with blanks \r\n"
		    "10000000000004000 10 too large\n"
		    "5000 0 empty\n");
	ck_assert_str_eq(name_at(0x100f), "JS:*f /a b.js:1:2");
	ck_assert_str_eq(name_at(0x2000), "int a.B.c(int, long)");
	ck_assert_str_eq(name_at(0x3abc), "with blanks");
	ck_assert_str_eq(name_at(0x4000), "nothing");
	ck_assert_str_eq(name_at(0x5000), "nothing");
}

START_TEST(half_a_line_waits_for_its_end)
{
	follow(perf_map_read);
	append_text("1000 10 ha");
	ck_assert_str_eq(name_at(0x1000), "nothing");
	append_text("lf\n1008 10 next\n");
	ck_assert_str_eq(name_at(0x1008), "next");
}

START_TEST(a_rewritten_map_is_read_again)
{
	follow(perf_map_read);
	append_text("1000 10 before\n");
	ck_assert_str_eq(name_at(0x1000), "before");
	lseek(writer, 0, SEEK_SET);
	append_text("1000 10 after, and longer\n");
	ck_assert_str_eq(name_at(0x1000), "after, and longer");
}

START_TEST(an_endless_line_is_cut_and_passed)
{
	follow(perf_map_read);
	g_autofree char *name = g_strnfill((size_t)3 * CODE_READING_WINDOW, 'a');
	append_text("1000 10 ");
	append_text(name);
	append_text(" 10 still the name\n2000 10 next\n");
	ck_assert(!code_file_read(file, CODE_READING_WINDOW));
	ck_assert_uint_eq(strlen(name_at(0x1000)), LONGEST_JIT_NAME);
	ck_assert_str_eq(name_at(0x2000), "next");
}

static void add_words(GByteArray *bytes, const uint64_t *words, size_t count)
{
	g_byte_array_append(bytes, (const uint8_t *)words, count * sizeof(*words));
}

#define ADD_WORDS(bytes, ...)                               \
	add_words(bytes, (const uint64_t[]){ __VA_ARGS__ }, \
		  sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

static void add_text(GByteArray *bytes, const char *text)
{
	g_byte_array_append(bytes, (const uint8_t *)text, strlen(text) + 1);
}

static GByteArray *new_dump(void)
{
	GByteArray *dump = g_byte_array_new();
	ADD_WORDS(dump, 0x14a695444, 62ull << 32 | 40, 0, 0, 0);
	return dump;
}

static void add_load(GByteArray *dump, uint64_t time, uint64_t start, const char *name,
		     uint64_t size)
{
	ADD_WORDS(dump, (56 + strlen(name) + 1 + size) << 32, time, 0, start, start, size, 0);
	add_text(dump, name);
	g_byte_array_set_size(dump, dump->len + size);
	memset(dump->data + dump->len - size, 0x90, size);
}

START_TEST(a_dump_gives_times_lines_and_moves_however_it_arrives)
{
	g_autoptr(GByteArray) dump = new_dump();
	ADD_WORDS(dump, (32ull + 21 + 18) << 32 | 2, 10, 0x1000, 2, 0x1000, 7);
	add_text(dump, "a.js");
	ADD_WORDS(dump, 0x1008, 9);
	add_text(dump, "\xff");
	add_load(dump, 10, 0x1000, "first", 16);
	ADD_WORDS(dump, 24ull << 32 | 99, 15, 0);
	ADD_WORDS(dump, 64ull << 32 | 1, 20, 0, 0x2000, 0x1000, 0x2000, 16, 0);
	add_load(dump, 30, 0x1000, "second", 16);

	follow(jitdump_read);
	for (guint at = 0; at < dump->len; at += _i) {
		append(dump->data + at, MIN((guint)_i, dump->len - at));
		code_file_read(file, SIZE_MAX);
	}
	ck_assert_str_eq(code_at(0x1000, 29)->name, "first");
	ck_assert_uint_eq(code_at(0x1000, 29)->bytes[15], 0x90);
	ck_assert_str_eq(code_at(0x1000, 30)->name, "second");
	struct source_line sources[DEEPEST_JIT_INLINING];
	ck_assert_uint_eq(jit_code_sources(code_at(0x2009, 30), 0x2009, sources), 1);
	ck_assert_str_eq(sources[0].function, "first");
	ck_assert_str_eq(sources[0].file, "a.js");
	ck_assert_uint_eq(sources[0].line, 9);
}

/* Lines 7 and 9 begin at offsets 0 and 8 of 16, and are given from @first on. */
static const struct {
	uint32_t padding, first;
	const char *name;
	uint32_t line;
} shifts[] = {
	{ 0, 0, "f", 9 },
	{ 0xdeadbeef, 64, "JS:*f", 9 },
	{ 0xdeadbeef, 0, "JS:*f", 9 },
	{ 0xdeadbeef, 64, "JS:^f", 0 },
	{ 0xdeadbeef, 4096, "JS:*f", 0 },
};

START_TEST(the_lines_of_v8_are_shifted_back_or_dropped)
{
	g_autoptr(GByteArray) dump = g_byte_array_new();
	ADD_WORDS(dump, 0x14a695444, 62ull << 32 | 40, shifts[_i].padding, 0, 0);
	ADD_WORDS(dump, (32ull + 21 + 18) << 32 | 2, 10, 0x1000, 2, 0x1000 + shifts[_i].first, 7);
	add_text(dump, "a.js");
	ADD_WORDS(dump, 0x1008 + shifts[_i].first, 9);
	add_text(dump, "\xff");
	add_load(dump, 10, 0x1000, shifts[_i].name, 16);
	follow(jitdump_read);
	append(dump->data, dump->len);

	struct source_line sources[DEEPEST_JIT_INLINING];
	jit_code_sources(code_at(0x1008, 10), 0x1008, sources);
	ck_assert_uint_eq(sources[0].line, shifts[_i].line);
}

START_TEST(a_long_record_is_named_and_passed)
{
	g_autoptr(GByteArray) dump = new_dump();
	add_load(dump, 1, 0x1000000, "long", (uint64_t)3 * CODE_READING_WINDOW);
	add_load(dump, 2, 0x1000, "next", 16);
	follow(jitdump_read);
	append(dump->data, dump->len);
	ck_assert_str_eq(name_at(0x1000000), "long");
	ck_assert_str_eq(name_at(0x1000), "next");
}

START_TEST(a_broken_dump_keeps_its_start_and_says_why_once)
{
	g_autoptr(GByteArray) dump = new_dump();
	add_load(dump, 1, 0x1000, "good", 16);
	ADD_WORDS(dump, 3ull << 32, 2);
	follow(jitdump_read);
	append(dump->data, dump->len);
	ck_assert_str_eq(name_at(0x1000), "good");
	g_autofree char *problem = code_file_take_problem(file);
	ck_assert_str_eq(problem, "list: a record is shorter than its own header");
	ck_assert_ptr_null(code_file_take_problem(file));
}

static const char *refusal_of(const char *path, uid_t user)
{
	const char *refusal;
	const struct code_file_writer owner = { OWN_ROOT, 0, user,
						clock_read(CLOCK_BOOTTIME) - 10 * SECOND };
	int descriptor = code_file_open(&owner, path, &refusal);
	return descriptor >= 0 && close(descriptor) == 0 ? "taken" : refusal ?: "absent";
}

START_TEST(only_the_writers_own_fresh_file_is_taken)
{
	g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
	g_autofree char *path = g_build_filename(folder, "map", NULL);
	g_autofree char *link = g_build_filename(folder, "link", NULL);
	ck_assert_int_eq(mkfifo(path, 0600), 0);
	ck_assert_str_eq(refusal_of(path, geteuid()), "absent");

	ck_assert(g_file_set_contents(path, "", 0, NULL));
	ck_assert_int_eq(symlink(path, link), 0);
	ck_assert_str_eq(refusal_of(path, geteuid()), "taken");
	ck_assert_str_eq(refusal_of(link, geteuid() + 1),
			 "it belongs to another user than the process");

	const struct timespec long_ago[2] = { { 1, 0 }, { 1, 0 } };
	ck_assert_int_eq(utimensat(AT_FDCWD, path, long_ago, 0), 0);
	ck_assert_str_eq(refusal_of(path, geteuid()), "it is older than the process");
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, stop_following);
	tcase_add_test(tests, a_map_is_read_as_runtimes_write_it);
	tcase_add_test(tests, half_a_line_waits_for_its_end);
	tcase_add_test(tests, a_rewritten_map_is_read_again);
	tcase_add_test(tests, an_endless_line_is_cut_and_passed);
	tcase_add_loop_test(tests, a_dump_gives_times_lines_and_moves_however_it_arrives, 1, 20);
	tcase_add_loop_test(tests, the_lines_of_v8_are_shifted_back_or_dropped, 0,
			    G_N_ELEMENTS(shifts));
	tcase_add_test(tests, a_long_record_is_named_and_passed);
	tcase_add_test(tests, a_broken_dump_keeps_its_start_and_says_why_once);
	tcase_add_test(tests, only_the_writers_own_fresh_file_is_taken);
}
