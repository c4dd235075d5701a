/* The bounds of functions in a PE file that the test lays out. */
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stacks/runtimes/dotnet/ready_to_run.h"
#include "tests/unit/suite.h"

#define CODE_OFFSET 0x200
#define CODE_ADDRESS 0x10200
#define TABLE_OFFSET 0x4000
#define METHOD_COUNT 50

#define PUT(fd, offset, ...)                                                  \
	ck_assert_int_gt(pwrite(fd, (uint32_t[]){ __VA_ARGS__ },              \
				sizeof((uint32_t[]){ __VA_ARGS__ }), offset), \
			 0)

/* Each method has up to two handlers, none of which starts at an aligned address. */
START_TEST(each_method_is_found_with_its_handlers)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	int fd = memfd_create("assembly", 0);
	uint32_t starts[METHOD_COUNT], ends[METHOD_COUNT], at = 0, count = 0;
	for (int i = 0; i < METHOD_COUNT; i++) {
		starts[i] = at;
		for (int parts = g_rand_int_range(random, 1, 4); parts > 0; parts--) {
			uint32_t end = (at + g_rand_int_range(random, 2, 80)) | (parts > 1);
			PUT(fd, TABLE_OFFSET + 12 * count++, CODE_ADDRESS + at, CODE_ADDRESS + end,
			    0);
			at = end;
		}
		ends[i] = at;
		at += -at % 16;
	}
	PUT(fd, 0x3c, 0x80);
	PUT(fd, 0x80, 'P' | 'E' << 8, 2 << 16, 0, 0, 0, 240, 0x20b);
	PUT(fd, 0x80 + 24 + 112 + 24, 0x50000, 12 * count);
	PUT(fd, 0x80 + 24 + 240 + 12, CODE_ADDRESS, TABLE_OFFSET - CODE_OFFSET, CODE_OFFSET);
	PUT(fd, 0x80 + 24 + 280 + 12, 0x50000, 12 * count, TABLE_OFFSET);

	uint32_t lead;
	for (int i = 0; i < METHOD_COUNT; i++) {
		ck_assert_uint_eq(ready_to_run_find(fd, CODE_OFFSET + starts[i] + 1, &lead),
				  ends[i] - starts[i]);
		ck_assert_uint_eq(lead, 1);
		ck_assert(ends[i] % 16 == 0 ||
			  !ready_to_run_find(fd, CODE_OFFSET + ends[i], &lead));
	}
	PUT(fd, 0x80, 0);
	ck_assert(!ready_to_run_find(fd, CODE_OFFSET, &lead));
	close(fd);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_method_is_found_with_its_handlers, 0, 10);
}
