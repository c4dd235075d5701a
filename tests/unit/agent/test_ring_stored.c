/* The memory of the first release's agent, which every later profd must still read. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "collectors/agent/replay.h"
#include "tests/unit/agent/tap.h"

#define STORED "tests/fixtures/agent-memory.zst"
#define NUMBERED_COUNT 60

static int restore_memory(void)
{
	g_autofree char *packed = NULL;
	size_t packed_size;
	ck_assert(g_file_get_contents(STORED, &packed, &packed_size, NULL));
	size_t size = ZSTD_getFrameContentSize(packed, packed_size);
	int fd = memfd_create(ABI_MEMFD_NAME, MFD_ALLOW_SEALING);
	ck_assert_int_eq(ftruncate(fd, (off_t)size), 0);
	ck_assert_int_eq(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ck_assert_uint_eq(ZSTD_decompress(memory, size, packed, packed_size), size);
	munmap(memory, size);
	return fd;
}

/* @announced is 0 for the slot in which events wait, and -1 for a listener that comes late. */
static struct tap *listen_to_stored(int announced)
{
	struct tap *tap = tap_new("all");
	g_autoptr(GError) error = NULL;
	tap->listener = listener_open(restore_memory(), announced, tap->listening, clock_now(),
				      &tap->handler, &error);
	ck_assert_msg(tap->listener, "%s", error ? error->message : "");
	return tap;
}

START_TEST(its_waiting_events_are_read)
{
	g_autoptr(tap) tap = listen_to_stored(0);
	tap_expect(tap, "method_name 7 'Shop.Pay'\n"
			"jit_done 7 4096 320\n"
			"label_set 'route' '/cart'\n"
			"span_begin 'request' 1\n"
			"counter 'queue' 2.5\n"
			"gc_moves 2 16,32 48,64\n");
	ck_assert_uint_eq(tap->delivered, NUMBERED_COUNT);
	ck_assert_uint_eq(tap->gaps + tap->lost, 0);
}

START_TEST(its_labels_spans_and_names_reach_a_late_listener)
{
	g_autoptr(tap) tap = listen_to_stored(-1);
	replay_all(&tap->listener->memory, &tap->handler);
	ck_assert_str_eq(tap->log->str, "context route=/cart /request\n"
					"earlier method_name 7 'Shop.Pay'\n"
					"earlier jit_done 7 4096 320\n");
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, its_waiting_events_are_read);
	tcase_add_test(tests, its_labels_spans_and_names_reach_a_late_listener);
}
