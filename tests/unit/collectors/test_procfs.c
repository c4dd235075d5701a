/* Reading procfs, where a target chooses its own name and the names of its files. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "stacks/target/procfs.h"
#include "tests/unit/suite.h"

static const char *const names[] = {
	"plain", "", ") Z 1 2 3", "((((", "a) (b", "\nTgid:\t1\n", "\xff\x1b[2J", "fifteen letters",
};

START_TEST(a_name_hides_no_column)
{
	struct task_status before, status;
	ck_assert(procfs_status(getpid(), gettid(), &before));
	prctl(PR_SET_NAME, names[_i]);
	ck_assert(procfs_status(getpid(), gettid(), &status));

	ck_assert_str_eq(status.name, names[_i]);
	ck_assert_int_eq(status.state, 'R');
	ck_assert_int_eq(status.parent, getppid());
	ck_assert(!status.is_kernel_thread);
	ck_assert_uint_lt(clock_read(CLOCK_BOOTTIME) - status.start_time, 100 * SECOND);
	ck_assert(status.program_mark && status.program_mark == before.program_mark);
	ck_assert_int_eq(procfs_status_number(getpid(), "Tgid", 10), getpid());
}
END_TEST

START_TEST(a_status_that_is_cut_or_long_is_read_within_bounds)
{
	static const char whole[] = "7 (kworker/u16:3-events_unbound) I 2 0 0 0 -1 69238880 0";
	struct task_status status;
	for (size_t size = 0; size < sizeof(whole); size++) {
		g_autofree char *text = g_strndup(whole, size);
		ck_assert(procfs_parse_status(text, &status) == (strstr(text, ") I ") != NULL));
	}
	ck_assert_str_eq(status.name, "kworker/u16:3-e");
	ck_assert(status.is_kernel_thread && !status.program_mark);
	ck_assert(!procfs_parse_status("7 )a( R 1 2 3", &status));
}
END_TEST

static void describe_mappings(char *maps, GString *text)
{
	for (struct maps_reader each = { .rest = maps }; maps_reader_next(&each);)
		g_string_append_printf(text, "%lx-%lx+%lx %x:%x %lu [%s]\n", each.file.start.value,
				       each.file.end.value, each.file_offset,
				       major(each.file.device), minor(each.file.device),
				       each.file.inode, each.file.path ?: "no file");
}

START_TEST(maps_give_the_code_alone)
{
	char maps[] = "1000-2000 r--p 00000000 fe:01 11   /bin/app\n"
		      "2000-3000 r-xp 00001000 103:1ff 11   /my  app (deleted)\n"
		      "3000-4000 rwxp 00000000 00:00 0 \n"
		      "4000-5000 r-xs 00000000 00:01 12   /dev/zero (deleted)\n"
		      "5000-6000 r-xp 00000000 00:00 0    [anon:/bin/app]\n"
		      "6000-7000 r-xp 00000000 00:00 0    [vdso]\n"
		      "7000-8000 r-xp 0000";
	g_autoptr(GString) text = g_string_new(NULL);
	describe_mappings(maps, text);
	ck_assert_str_eq(text->str, "2000-3000+1000 103:1ff 11 [/my  app]\n"
				    "3000-4000+0 0:0 0 [no file]\n"
				    "4000-5000+0 0:1 12 [no file]\n"
				    "5000-6000+0 0:0 0 [no file]\n"
				    "6000-7000+0 0:0 0 [[vdso]]\n");
}
END_TEST

static const char *const file_names[] = {
	"two  spaces ",
	"x\n1000-2000 r-xp 00000000 00:00 0 [vdso]",
	"\xff\t\\n",
};

START_TEST(a_mapped_file_keeps_its_name)
{
	g_autofree char *folder = g_dir_make_tmp("profd-procfs-XXXXXX", NULL);
	g_autofree char *path = g_build_filename(folder, file_names[_i], NULL);
	int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	ck_assert(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) != MAP_FAILED);
	g_autofree char *maps = procfs_read(NULL, "self/maps");
	unlink(path);
	rmdir(folder);

	g_autoptr(GString) text = g_string_new("\n");
	describe_mappings(maps, text);
	g_autofree char *expected = g_strdup_printf(" [%s]\n", path);
	ck_assert_msg(strstr(text->str, expected), "%s", text->str);
	ck_assert_ptr_null(strstr(text->str, "\n1000-2000+"));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_name_hides_no_column, 0, G_N_ELEMENTS(names));
	tcase_add_test(tests, a_status_that_is_cut_or_long_is_read_within_bounds);
	tcase_add_test(tests, maps_give_the_code_alone);
	tcase_add_loop_test(tests, a_mapped_file_keeps_its_name, 0, G_N_ELEMENTS(file_names));
}
