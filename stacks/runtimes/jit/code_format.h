/* The formats in which runtimes list their code. Their readers do no I/O and trust nothing. */
#pragma once

#include "stacks/runtimes/jit/code_history.h"
#include "stacks/runtimes/jit/code_map.h"

/* A reader is handed at least this much at once, if the file has it. */
#define CODE_READING_WINDOW (1u << 20)

/* One pass through one file. All zeros but for the map is its start. */
typedef struct code_reading {
	struct code_map *map;
	/* What is read now was written between these two times. */
	uint64_t since, now;
	/* By how much the writer's clock is ahead of profd's. */
	int64_t clock_lead;
	/* Why the rest of the file cannot be read; or NULL. Static. */
	const char *problem;
	/* Set with each entry of a perf map or a jitdump, even a repeated one. */
	bool has_news;

	/* A perf map's: the rest of a line that was too long is being passed over. */
	bool is_inside_line;
	/* Any change to the file means that all of it has been written anew. */
	bool expects_rewrites;
	/* As struct jit_code has them. */
	uint32_t edition;
	bool is_stale;
	/* A jitdump's: whether its header is past, and lines that wait for their code. */
	bool has_header, has_foreign_clock, has_shifted_lines;
	uint64_t lines_address;
	GArray *lines;
	/* A trace's: how much is past, and for each kind of event what it is. */
	uint64_t position;
	uint8_t kinds[256];
	bool is_inside_rundown;
	/* Of struct jit_code: precompiled methods, of which the stream gives no size. */
	GQueue entry_points;
	/* Unless NULL, hears of all other code too. */
	struct code_history *history;
} code_reading;

static inline void code_reading_clear(struct code_reading *reading)
{
	g_clear_pointer(&reading->lines, g_array_unref);
	g_queue_clear_full(&reading->entry_points, (GDestroyNotify)jit_code_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(code_reading, code_reading_clear)

/* A @stamp from the future is on some other clock. */
static inline uint64_t code_reading_time(const struct code_reading *reading, uint64_t stamp)
{
	stamp -= (uint64_t)reading->clock_lead;
	return reading->has_foreign_clock || stamp > reading->now ? reading->since : stamp;
}

/* Adds the whole records among @bytes to the map, and returns how far on the next one starts.
 * That lies past @size where a long record is passed over. */
typedef uint64_t code_reader(struct code_reading *reading, const uint8_t *bytes, size_t size);

/* Lines of "START SIZE NAME", as perf's jit-interface.txt gives them. */
code_reader perf_map_read;
/* Binary records, as perf's jitdump-specification.txt gives them. */
code_reader jitdump_read;

/* The size of the precompiled function that holds @offset in the file @fd, and in @lead how far
 * before that it starts. 0 where there is none. */
typedef uint32_t function_finder(int fd, uint64_t offset, uint32_t *lead);
