/* The store gives the very file that was mapped, or says why it cannot. */
#include <fcntl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "stacks/target/image/image_source.h"
#include "stacks/unwind/cfi.h"
#include "tests/unit/image_at.h"
#include "tests/unit/symbols/scratch.h"

static void build_libraries(void)
{
	enter_scratch_folder();
	RUN("for name in old new; do echo \"int $name(void) { return 1; }\" |"
	    " gcc -shared -xc - -o $name.so; done");
}

static const char *problem_of(struct image_store *store, const struct mapped_file *mapped)
{
	return image_facts(image_store_find(store, mapped, &gone))->problem;
}

START_TEST(one_file_is_one_image_under_any_name)
{
	RUN("ln old.so link.so");
	g_autoptr(image_store) store = image_store_new(NULL);
	struct image *image = image_at(store, "old.so");
	ck_assert_ptr_eq(image_at(store, "link.so"), image);
	g_autofree char *id = build_id_to_text(&image_facts(image)->build_id);
	RUN("readelf -n old.so | grep -q 'Build ID: %s$'", id);
}

START_TEST(a_replacement_is_refused_until_a_holder_has_the_file)
{
	struct mapped_file mapped = by_inode("old.so");
	RUN("mkdir root; mv old.so root; mv new.so old.so");
	g_autoptr(image_store) store = image_store_new(NULL);
	ck_assert_ptr_nonnull(strstr(problem_of(store, &mapped), "replaced"));

	struct file_holder holder = { .tid = -1, .root = open("root", O_PATH | O_CLOEXEC) };
	ck_assert_ptr_null(image_facts(image_store_find(store, &mapped, &holder))->problem);
}

START_TEST(an_inode_written_after_the_mapping_proves_nothing)
{
	struct mapped_file mapped = by_inode("old.so");
	mapped.time = (uint64_t)g_get_monotonic_time() * 1000;
	g_autoptr(image_store) store = image_store_new(NULL);
	ck_assert_ptr_null(problem_of(store, &mapped));
	/* File times move in ticks, so write until the clock has moved on. */
	RUN("touch before; until [ tick -nt before ]; do touch tick; done; cat new.so >old.so");
	ck_assert_ptr_nonnull(problem_of(store, &mapped));
}

START_TEST(a_change_with_an_old_mtime_voids_only_earlier_samples)
{
	struct mapped_file mapped = by_inode("old.so");
	struct file_holder holder = gone;
	mapped.time = holder.time = (uint64_t)g_get_monotonic_time() * 1000;
	RUN("touch before; until [ tick -nt before ]; do touch tick; done; cp -p new.so old.so");
	g_autoptr(image_store) store = image_store_new(NULL);
	ck_assert(image_store_may_find_later(image_store_find(store, &mapped, &holder)));
	g_usleep(2 * clock_file_step() / MICROSECOND);
	holder.time = (uint64_t)g_get_monotonic_time() * 1000;
	ck_assert_ptr_null(image_facts(image_store_find(store, &mapped, &holder))->problem);
}

/* The write's stamp is that of the last tick, which came before the sample. */
START_TEST(a_write_in_the_tick_of_a_sample_voids_it)
{
	struct mapped_file mapped = by_inode("old.so");
	struct stat status;
	ck_assert_int_eq(stat("old.so", &status), 0);
	uint64_t stamp = status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec -
			 (clock_read(CLOCK_REALTIME) - clock_now());
	struct file_holder holder = gone;
	mapped.time = holder.time = stamp + clock_file_step() / 8;
	g_autoptr(image_store) store = image_store_new(NULL);
	ck_assert(image_store_may_find_later(image_store_find(store, &mapped, &holder)));
}

/* Its sections could claim all of that, at no cost to its owner. */
START_TEST(a_file_of_huge_holes_is_not_read)
{
	RUN("truncate -s 2G old.so; echo end >>old.so; truncate -s 100M new.so");
	struct mapped_file hollow = by_inode("old.so"), padded = by_inode("new.so");
	g_autoptr(image_store) store = image_store_new(NULL);
	ck_assert_ptr_nonnull(strstr(problem_of(store, &hollow) ?: "", "holes"));
	ck_assert_ptr_null(problem_of(store, &padded));
}

START_TEST(a_file_that_is_cut_reads_as_zeros)
{
	g_autoptr(image_store) store = image_store_new(NULL);
	struct image *image = image_at(store, "old.so");
	size_t available;
	const uint8_t *code = image_code(image, image_facts(image)->code_start, &available);
	ck_assert_uint_ne(code[0], 0);
	ck_assert_int_eq(truncate("old.so", 0), 0);
	ck_assert_uint_eq(*(const volatile uint8_t *)code, 0);
	ck_assert_ptr_null(image_code(image, image_facts(image)->code_start, &available));
	ck_assert_ptr_null(image_eh_frame(image));
}

START_TEST(other_kinds_of_file_have_a_problem)
{
	RUN("mkfifo pipe; echo text >text; echo nop | as --32 -o narrow");
	struct mapped_file pipe = by_inode("pipe"), text = by_inode("text");
	struct mapped_file narrow = by_inode("narrow");
	g_autoptr(image_store) store = image_store_new(NULL);
	ck_assert_ptr_nonnull(problem_of(store, &pipe));
	ck_assert_ptr_nonnull(strstr(problem_of(store, &text), "not an ELF"));
	ck_assert_ptr_nonnull(strstr(problem_of(store, &narrow), "32-bit"));
}

START_TEST(descriptors_are_left_for_the_rest_of_profd)
{
	RUN("for i in $(seq 64); do cp old.so $i; done");
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }), 0);
	g_autoptr(image_store) store = image_store_new(NULL);
	const char *problem = NULL;
	for (int i = 1; i <= 64; i++) {
		g_autofree char *path = g_strdup_printf("%d", i);
		problem = image_facts(image_at(store, path))->problem;
	}
	ck_assert_ptr_nonnull(strstr(problem, "ulimit -n"));
	ck_assert_int_ge(open("old.so", O_RDONLY | O_CLOEXEC), 0);
}

START_TEST(debug_frame_comes_from_a_separate_compressed_file)
{
	RUN("echo 'int f(void) { return 1; }' |"
	    " gcc -g -gz -shared -fno-asynchronous-unwind-tables -xc - -o f.so;"
	    "objcopy --only-keep-debug f.so f.debug; objcopy -g --add-gnu-debuglink=f.debug f.so");
	g_autofree char *address = shell("nm f.so | grep ' f$'");
	g_autoptr(image_store) store = image_store_new(NULL);
	g_autofree Dwarf_Frame *frame = NULL;
	ck_assert_int_eq(dwarf_cfi_addrframe(image_debug_frame(image_at(store, "f.so")),
					     strtoull(address, NULL, 16), &frame),
			 0);
	ck_assert_ptr_null(image_debug_frame(image_at(store, "old.so")));
}

static const char *const linkers[] = { "bfd", "lld", "gold" };

/* Zeros in place of the first function's entry end any search that reads the entries in turn. */
START_TEST(unwind_entries_are_found_by_the_search_table)
{
	write_file("two.c", "void first(void) {}\nvoid second(void) {}\n");
	RUN("gcc -shared -nostdlib -fuse-ld=%s two.c -o two.so", linkers[_i]);
	g_autofree char *entry =
		shell("readelf -wf two.so | awk '$4 == \"FDE\" { print $1; exit }'");
	g_autofree char *section =
		shell("objdump -h two.so | awk '$2 == \".eh_frame\" { print $6 }'");
	RUN("dd if=/dev/zero of=two.so bs=1 count=4 conv=notrunc status=none seek=%llu",
	    strtoull(section, NULL, 16) + strtoull(entry, NULL, 16));

	g_autofree char *symbol = shell("nm two.so | grep second");
	struct file_address second = { strtoull(symbol, NULL, 16) };
	g_autoptr(image_store) store = image_store_new((const char *const[]){ NULL });
	g_autofree char *path = g_canonicalize_filename("two.so", NULL);
	g_autofree Dwarf_Frame *row = cfi_find_row(image_at(store, path), second);
	ck_assert_ptr_nonnull(row);
	Dwarf_Addr start;
	dwarf_frame_info(row, &start, NULL, NULL);
	ck_assert_uint_eq(start, second.value);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, build_libraries, remove_scratch_folder);
	tcase_add_test(tests, one_file_is_one_image_under_any_name);
	tcase_add_test(tests, a_replacement_is_refused_until_a_holder_has_the_file);
	tcase_add_test(tests, a_change_with_an_old_mtime_voids_only_earlier_samples);
	tcase_add_test(tests, an_inode_written_after_the_mapping_proves_nothing);
	tcase_add_test(tests, a_write_in_the_tick_of_a_sample_voids_it);
	tcase_add_test(tests, a_file_of_huge_holes_is_not_read);
	tcase_add_test(tests, a_file_that_is_cut_reads_as_zeros);
	tcase_add_test(tests, other_kinds_of_file_have_a_problem);
	tcase_add_test(tests, descriptors_are_left_for_the_rest_of_profd);
	tcase_add_test(tests, debug_frame_comes_from_a_separate_compressed_file);
	tcase_add_loop_test(tests, unwind_entries_are_found_by_the_search_table, 0,
			    G_N_ELEMENTS(linkers));
}
