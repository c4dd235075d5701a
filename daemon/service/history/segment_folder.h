/* The folder of segments.
 *
 *   START.profd                      a whole recording, named for the unix time of its start
 *   START.new                        the same, until its header is on the disk
 *   .START.BOOTNUMBER.BOOTID.UPTIME  its stamp: an empty file that dates it without the wall clock
 */
#pragma once

#include "daemon/service/history/segment_times.h"

struct segment_name {
	char text[80];
};

struct segment_name segment_folder_name(uint64_t name);
struct segment_name segment_folder_unfinished_name(uint64_t name);

/* Makes the stamp and the unfinished file of a segment, of which @segment has the name and the
 * uptime. A name that is taken is raised. Returns the file's descriptor, or -1 with errno set. */
int segment_folder_create(int folder, struct segment_time *segment);
/* Removes all files of @segment. */
void segment_folder_remove(int folder, const struct segment_time *segment);
/* Removes what a killed worker has left, and the stamps of segments that are gone. */
void segment_folder_remove_leftovers(int folder);

/* Of struct segment_time, oldest first, and placed on @clock. It opens no file. */
GArray *segment_folder_list(int folder, struct host_clock clock);

struct segment_folder_summary {
	uint32_t segments;
	uint64_t bytes, oldest_unix_time;
};

struct segment_folder_summary segment_folder_sum_up(int folder);

/* Removes the oldest segments until the rest take at most @size on the disk, and while their last
 * sample is older than @age. */
void segment_folder_prune(int folder, uint64_t size, uint64_t age);
