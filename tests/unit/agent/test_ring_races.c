/* Writers and a reader under ThreadSanitizer. It follows addresses, so this program holds the agent
 * itself, and reads through the agent's own mappings. */
#include <sys/mman.h>

#include "agent/core/memory.h"
#include "tests/unit/agent/tap.h"

#define THREADS 6
#define EVENTS_EACH 15000

static struct ring_reader *listen_in_slot(struct tap *tap, unsigned slot)
{
	struct ring_memory memory = {
		.control = agent.control,
		.area = memory_reach(PART_FIRST_AREA + slot, abi_area_size(agent.unit_count)),
		.listener = slot,
		.unit_count = agent.unit_count,
		.clock = agent.clock,
		.catalogue = tap->listening->own_catalogue,
	};
	tap->catalogue = memory.catalogue;
	tap->listening->settings.unit_budget = 8;
	tap->listening->settings.stack_limit = 20000;
	return ring_reader_new(&memory, &tap->listening->settings, false, clock_now(),
			       &tap->listening->clock, &tap->handler);
}

/* The agent maps only the start of what a reader looks at. */
static void map_whole_control(void)
{
	agent.control = mremap(agent.control, 0, sizeof(*agent.control), MREMAP_MAYMOVE);
}

static void *change_state(void *data)
{
	for (uint64_t i = 0; i < 1500; i++) {
		PROFD_RAISE(method_name, i % 50, "name");
		PROFD_RAISE(method_free, (i + 25) % 50);
		profd_label_set("key", i % 2 ? "value" : NULL);
		profd_span_begin("span");
		profd_span_end();
	}
	return NULL;
}

/* The second round uses the clock of machines whose cycle counter is not trusted. */
START_TEST(counts_are_exact_without_a_race)
{
	map_whole_control();
	if (_i)
		agent.clock = ABI_CLOCK_MONOTONIC;
	g_autoptr(tap) lossless = tap_new(NUMBERED_EVENTS);
	g_autoptr(tap) lossy = tap_new(NUMBERED_EVENTS);
	lossless->listening->settings.flags = ABI_LOSSLESS;
	struct ring_reader *readers[] = { listen_in_slot(lossless, 0), listen_in_slot(lossy, 1) };
	uint64_t start = clock_now();
	struct writers writers;
	writers_start(&writers, THREADS, EVENTS_EACH);
	for (unsigned round = 0; writers.finished < THREADS; round++)
		ring_reader_drain(readers[round % 16 == 0]);
	writers_join(&writers);
	for (int i = 0; i < 2; i++) {
		ring_reader_drain(readers[i]);
		ring_reader_free(readers[i]);
	}
	ck_assert_uint_eq(lossless->delivered, THREADS * EVENTS_EACH);
	ck_assert_uint_eq(lossy->delivered + lossy->lost, THREADS * EVENTS_EACH);
	ck_assert_uint_gt(lossless->last_time[0], start);
}
END_TEST

START_TEST(listeners_come_and_go_without_a_race)
{
	map_whole_control();
	g_autoptr(tap) tap = tap_new(NUMBERED_EVENTS);
	struct writers writers;
	writers_start(&writers, 2, UINT64_MAX);
	for (int round = 0; round < 4; round++) {
		GThread *changers[] = { g_thread_new(NULL, change_state, NULL),
					g_thread_new(NULL, change_state, NULL) };
		for (int i = 0; i < 20; i++) {
			struct ring_reader *reader = listen_in_slot(tap, 0);
			while (!ring_reader_drain(reader))
				;
			ring_reader_free(reader);
		}
		g_thread_join(changers[0]);
		g_thread_join(changers[1]);
	}
	writers.stop = true;
	writers_join(&writers);
	ck_assert_uint_gt(tap->delivered, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, counts_are_exact_without_a_race, 0, 2);
	tcase_add_test(tests, listeners_come_and_go_without_a_race);
}
