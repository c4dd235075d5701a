/* Reads the clocks again until nothing has come between the readings. */
#include "daemon/service/history/host_clock.h"

#include <stdlib.h>

#include "base/clock.h"
#include "stacks/target/procfs.h"

#define LONGEST_READING (100 * MICROSECOND)
#define MOST_READINGS 100
/* NTP's slewing moves all three clocks alike, so they drift apart only by a reading's error. */
#define SMALLEST_JUMP (10 * MILLISECOND)

struct host_clock host_clock_read(void)
{
	struct host_clock clock;
	int readings = 0;
	do {
		clock.monotonic = clock_now();
		clock.uptime = clock_read(CLOCK_BOOTTIME);
		clock.unix_time = clock_read(CLOCK_REALTIME);
	} while (clock_now() - clock.monotonic > LONGEST_READING && ++readings < MOST_READINGS);
	return clock;
}

/* A time namespace has an uptime of its own. */
uint64_t host_clock_boot_id(void)
{
	g_autofree char *boot = procfs_read(NULL, "sys/kernel/random/boot_id");
	g_autofree char *offsets = procfs_read(NULL, "self/timens_offsets");
	g_autofree char *both = g_strconcat(boot ?: "", offsets, NULL);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
	digest[2 * sizeof(uint64_t)] = '\0';
	return g_ascii_strtoull(digest, NULL, 16) ?: 1;
}

static bool differ(uint64_t one_length, uint64_t other_length)
{
	return (uint64_t)llabs((int64_t)(one_length - other_length)) >= SMALLEST_JUMP;
}

bool host_clock_was_stepped(struct host_clock earlier, struct host_clock later)
{
	return differ(later.unix_time - earlier.unix_time, later.uptime - earlier.uptime);
}

bool host_clock_was_suspended(struct host_clock earlier, struct host_clock later)
{
	return differ(later.uptime - earlier.uptime, later.monotonic - earlier.monotonic);
}
