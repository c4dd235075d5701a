/* The order and the times of the history's segments, whatever the wall clock has done. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/service/history/segment_folder.h"
#include "tests/unit/suite.h"

#define MINUTE ((int64_t)(60 * SECOND))
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NOON (20000 * DAY + 12 * HOUR)

#define assert_time(found, expected) ck_assert_int_eq((int64_t)(found), (int64_t)(expected))

/* A host that writes a segment a minute. */
typedef struct host {
	GArray *segments;
	struct host_clock clock;
	uint64_t boot;
} host;

static void host_clear(struct host *host)
{
	g_array_unref(host->segments);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(host, host_clear)

static struct host host_at(int64_t time)
{
	return (struct host){ g_array_new(FALSE, FALSE, sizeof(struct segment_time)),
			      { .unix_time = time, .uptime = MINUTE },
			      1 };
}

/* Ids do not rise with the boots. */
static uint64_t id_of_boot(uint64_t number)
{
	return number ? 1000 - number : 0;
}

static void idle(struct host *host, int64_t time)
{
	host->clock.unix_time += time;
	host->clock.uptime += time;
}

static void record(struct host *host, int minutes)
{
	for (int i = 0; i < minutes; i++, idle(host, MINUTE)) {
		struct segment_time segment = { .name = host->clock.unix_time,
						.boot_number = host->boot,
						.boot_id = id_of_boot(host->boot),
						.uptime = host->boot ? host->clock.uptime : 0 };
		g_array_prepend_val(host->segments, segment);
	}
}

static void reboot_at(struct host *host, int64_t time)
{
	host->boot++;
	host->clock = (struct host_clock){ .unix_time = time, .uptime = MINUTE };
}

static uint64_t a_minute(void *data, uint64_t name)
{
	return MINUTE;
}

static const struct segment_time *place(struct host *host)
{
	segment_times_place(
		host->segments,
		&(struct segment_placing){ host->clock, id_of_boot(host->boot), a_minute, NULL });
	return (const struct segment_time *)host->segments->data;
}

static wall_time age_of(const struct host *host, guint index)
{
	return segment_times_age(host->segments, index, MINUTE, host->clock.unix_time);
}

static void assert_finds(const struct host *host, int64_t since, int64_t until, int64_t found_since,
			 int64_t found_until)
{
	struct query_times found = segment_times_find(
		host->segments, (struct query_times){ .since = since, .until = until },
		host->clock.unix_time);
	assert_time(found.since, found_since);
	assert_time(found.until, found_until);
}

START_TEST(steps_change_neither_order_nor_age)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	g_auto(host) host = host_at(NOON);
	const int count = 40;
	for (int i = 0; i < count; i++) {
		record(&host, 1);
		if (g_rand_boolean(random))
			host.clock.unix_time += g_rand_int_range(random, -100000, 100000) * MINUTE;
	}
	const struct segment_time *all = place(&host);
	for (int i = 0; i < count; i++) {
		assert_time(all[i].uptime, (i + 1) * MINUTE);
		assert_time(all[i].start, host.clock.unix_time - (count - i) * MINUTE);
		assert_time(age_of(&host, i), (count - i - 1) * MINUTE);
	}
}
END_TEST

START_TEST(without_a_step_every_time_is_itself)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	g_auto(host) host = host_at(NOON);
	host.boot = 0;
	for (int boot = 0; boot < 4; boot++) {
		record(&host, 5);
		idle(&host, g_rand_int_range(random, 0, 5) * MINUTE);
		record(&host, 5);
		reboot_at(&host, (int64_t)host.clock.unix_time + 3 * MINUTE);
	}
	record(&host, _i % 3);
	const struct segment_time *all = place(&host);
	for (guint i = 0; i < host.segments->len; i++)
		assert_time(all[i].start, all[i].name);
	for (int i = 0; i < 200; i++) {
		int64_t since = NOON + g_rand_int_range(random, -600, 6000) * (int64_t)SECOND;
		int64_t until = since + g_rand_int_range(random, 1, 3000) * (int64_t)SECOND;
		assert_finds(&host, since, until, since, until);
	}
}
END_TEST

START_TEST(a_time_means_when_the_clock_showed_it)
{
	static const int64_t steps[] = { DAY, -DAY, HOUR, -HOUR };
	int64_t step = steps[_i];
	g_auto(host) host = host_at(NOON);
	record(&host, 10);
	host.clock.unix_time += step;
	record(&host, 10);
	place(&host);
	int64_t moved = NOON + step;
	assert_finds(&host, NOON + MINUTE, NOON + 2 * MINUTE, moved + MINUTE, moved + 2 * MINUTE);
	assert_finds(&host, moved + 11 * MINUTE, moved + 12 * MINUTE, moved + 11 * MINUTE,
		     moved + 12 * MINUTE);
	assert_finds(&host, NOON + MINUTE, moved + 12 * MINUTE, moved + MINUTE,
		     moved + 12 * MINUTE);

	struct query_times around = segment_times_find(
		host.segments,
		(struct query_times){ .since = NOON - MINUTE, .until = NOON + 15 * MINUTE },
		host.clock.unix_time);
	ck_assert(around.since <= moved && around.until >= moved + 10 * MINUTE);
	ck_assert(around.until <= host.clock.unix_time);
}
END_TEST

START_TEST(a_time_that_was_shown_twice_is_the_later_unless_it_is_relative)
{
	g_auto(host) host = host_at(NOON);
	record(&host, 10);
	host.clock.unix_time -= 5 * MINUTE;
	record(&host, 3);
	place(&host);
	assert_finds(&host, NOON + 6 * MINUTE, NOON + 7 * MINUTE, NOON + 6 * MINUTE,
		     NOON + 7 * MINUTE);
	struct query_times relative = { NOON + MINUTE, NOON + 2 * MINUTE, true, true };
	assert_time(segment_times_find(host.segments, relative, host.clock.unix_time).since,
		    relative.since);
}
END_TEST

START_TEST(a_boot_in_1970_loses_nothing)
{
	g_auto(host) host = host_at(NOON);
	record(&host, 2);
	reboot_at(&host, MINUTE);
	record(&host, 2);
	const struct segment_time *all = place(&host);
	assert_time(all[0].name, NOON);
	assert_time(age_of(&host, 0), 3 * MINUTE);

	host.clock.unix_time = NOON + HOUR;
	record(&host, 1);
	all = place(&host);
	assert_time(all[0].start, NOON);
	assert_time(all[2].start, NOON + HOUR - 2 * MINUTE);
	assert_time(age_of(&host, 0), HOUR);
}
END_TEST

START_TEST(a_step_forward_does_not_age_an_earlier_boot)
{
	g_auto(host) host = host_at(NOON);
	host.boot = _i;
	record(&host, 1);
	reboot_at(&host, NOON + HOUR);
	record(&host, 1);
	host.clock.unix_time += 1000 * DAY;
	place(&host);
	assert_time(age_of(&host, 0), HOUR);
}
END_TEST

START_TEST(one_boot_in_the_future_moves_no_other)
{
	g_auto(host) host = host_at(NOON);
	host.boot = _i;
	record(&host, 1);
	host.boot += _i;
	host.clock.unix_time = NOON + 1000 * DAY;
	record(&host, 1);
	reboot_at(&host, NOON + HOUR);
	record(&host, 1);
	const struct segment_time *all = place(&host);
	assert_time(all[0].start, NOON);
	assert_time(all[1].start, NOON + HOUR - MINUTE);
	assert_time(all[2].start, NOON + HOUR);
}
END_TEST

static void finish(int folder, struct segment_time *segment)
{
	int file = segment_folder_create(folder, segment);
	ck_assert(write(file, "x", 1) == 1 && close(file) == 0);
	ck_assert(renameat(folder, segment_folder_unfinished_name(segment->name).text, folder,
			   segment_folder_name(segment->name).text) == 0);
}

START_TEST(segments_that_start_at_one_time_are_both_kept_and_leave_no_trace)
{
	g_autofree char *path = g_dir_make_tmp(NULL, NULL);
	int folder = open(path, O_RDONLY | O_DIRECTORY);
	struct segment_time first = { .name = NOON, .uptime = 1 };
	struct segment_time second = { .name = NOON, .uptime = 2 };
	finish(folder, &first);
	finish(folder, &second);
	g_autoptr(GArray) both = segment_folder_list(folder, host_clock_read());
	ck_assert_int_eq(both->len, 2);
	assert_time(g_array_index(both, struct segment_time, 1).uptime, 2);

	struct segment_time killed = { .name = 1, .boot_number = 1, .boot_id = 1 };
	close(segment_folder_create(folder, &killed));
	segment_folder_remove_leftovers(folder);
	ck_assert_int_eq(segment_folder_sum_up(folder).segments, 2);
	segment_folder_prune(folder, 0, DAY);
	close(folder);
	ck_assert_int_eq(g_rmdir(path), 0);
}
END_TEST

START_TEST(a_stored_stamp_is_still_read)
{
	static const char *const names[] = { "1767225600000000000.profd",
					     ".1767225600000000000.12.abc.60000000000" };
	g_autofree char *path = g_dir_make_tmp(NULL, NULL);
	int folder = open(path, O_RDONLY | O_DIRECTORY);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		close(openat(folder, names[i], O_WRONLY | O_CREAT, 0600));
	g_autoptr(GArray) segments = segment_folder_list(folder, host_clock_read());
	const struct segment_time *segment = &g_array_index(segments, struct segment_time, 0);
	ck_assert(segment->boot_number == 12 && segment->boot_id == 0xabc);
	assert_time(segment->uptime, MINUTE);
	segment_folder_remove(folder, segment);
	close(folder);
	ck_assert_int_eq(g_rmdir(path), 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, steps_change_neither_order_nor_age, 0, 20);
	tcase_add_loop_test(tests, without_a_step_every_time_is_itself, 0, 9);
	tcase_add_loop_test(tests, a_time_means_when_the_clock_showed_it, 0, 4);
	tcase_add_test(tests, a_time_that_was_shown_twice_is_the_later_unless_it_is_relative);
	tcase_add_test(tests, a_stored_stamp_is_still_read);
	tcase_add_test(tests, a_boot_in_1970_loses_nothing);
	/* Each with segments that have no stamp, and with ones that have. */
	tcase_add_loop_test(tests, a_step_forward_does_not_age_an_earlier_boot, 0, 2);
	tcase_add_loop_test(tests, one_boot_in_the_future_moves_no_other, 0, 2);
	tcase_add_test(tests, segments_that_start_at_one_time_are_both_kept_and_leave_no_trace);
}
