/* One reading of the host's clocks. The wall clock can be stepped and the monotonic one stops in a
 * suspend, so the history goes by the uptime, which does neither. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct host_clock {
	/* CLOCK_REALTIME, CLOCK_BOOTTIME and CLOCK_MONOTONIC at one instant. */
	uint64_t unix_time, uptime, monotonic;
};

struct host_clock host_clock_read(void);

/* Uptimes can be compared only where this is the same. Never 0. */
uint64_t host_clock_boot_id(void);

/* What has happened between two readings. */
bool host_clock_was_stepped(struct host_clock earlier, struct host_clock later);
bool host_clock_was_suspended(struct host_clock earlier, struct host_clock later);
