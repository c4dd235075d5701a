/* A boot's segments lie as far apart as their uptimes say. The present boot hangs on the present
 * clock, and an earlier one on the last setting that its own clock had. */
#include "daemon/service/history/segment_times.h"

#include "analysis/profile/order.h"
#include "base/clock.h"

static int compare_writing_order(const void *left, const void *right)
{
	const struct segment_time *a = left, *b = right;
	return COMPARE(a->is_of_this_boot, b->is_of_this_boot) ?:
	       COMPARE(a->boot_number, b->boot_number)	       ?:
	       COMPARE(a->boot_id, b->boot_id)		       ?:
	       COMPARE(a->uptime, b->uptime)		       ?:
								 COMPARE(a->name, b->name);
}

/* Rounding hides the error of reading two clocks, so every query gives a sample the same time. */
static wall_time round_shift(wall_time shift)
{
	const wall_time unit = MILLISECOND;
	return (shift + (shift < 0 ? -unit : unit) / 2) / unit * unit;
}

static void place_boot(struct segment_time *first, struct segment_time *last, wall_time boot_time,
		       uint64_t last_length)
{
	for (struct segment_time *each = first; each <= last; each++) {
		each->start = each->name + round_shift(boot_time + each->uptime - each->name);
		each->end = each->start + last_length;
		if (each > first)
			each[-1].end = MAX(each->start, each[-1].start);
	}
}

/* A segment without a stamp counts as a boot of its own. */
static guint find_first_of_boot(const struct segment_time *all, guint last)
{
	guint first = last;
	while (first && all[last].boot_id && all[first - 1].boot_id == all[last].boot_id)
		first--;
	return first;
}

static uint64_t length_of_last(const GArray *segments, guint last,
			       const struct segment_placing *placing)
{
	const struct segment_time *segment = &g_array_index(segments, struct segment_time, last);
	if (segment->is_of_this_boot)
		return placing->clock.uptime - MIN(segment->uptime, placing->clock.uptime);
	if (!segment->boot_id && last + 1 < segments->len && !segment[1].boot_id)
		return segment[1].name - segment->name;
	return placing->measure(placing->data, segment->name);
}

void segment_times_place(GArray *segments, const struct segment_placing *placing)
{
	struct segment_time *all = (struct segment_time *)segments->data;
	for (guint i = 0; i < segments->len; i++)
		all[i].is_of_this_boot = all[i].boot_id == placing->boot_id;
	g_array_sort(segments, compare_writing_order);

	/* What claims to be later than this boot's history is moved to before it. */
	wall_time present_start = placing->clock.unix_time, free_until = present_start;
	for (guint next = segments->len, first; next > 0; next = first) {
		first = find_first_of_boot(all, next - 1);
		struct segment_time *last = &all[next - 1];
		uint64_t length = length_of_last(segments, next - 1, placing);
		bool is_moved = last->is_of_this_boot || last->name > present_start;
		wall_time boot_time =
			last->is_of_this_boot
				? (wall_time)placing->clock.unix_time - placing->clock.uptime
				: (is_moved ? free_until - length : last->name) - last->uptime;
		place_boot(&all[first], last, boot_time, length);
		if (is_moved)
			free_until = all[first].start;
		if (last->is_of_this_boot)
			present_start = all[first].start;
	}
}

static const struct segment_time *find_first_of_this_boot(const GArray *segments)
{
	const struct segment_time *all = (const struct segment_time *)segments->data;
	guint low = 0, high = segments->len;
	while (low < high) {
		guint middle = (low + high) / 2;
		if (all[middle].is_of_this_boot)
			high = middle;
		else
			low = middle + 1;
	}
	return low < segments->len ? &all[low] : NULL;
}

wall_time segment_times_age(const GArray *segments, guint index, uint64_t length, uint64_t now)
{
	const struct segment_time *segment = &g_array_index(segments, struct segment_time, index);
	wall_time age = now - MIN(segment->start + length, segment->end);
	/* Unless this boot's clock began in the past, a step forward may be the mistake. */
	const struct segment_time *first = find_first_of_this_boot(segments);
	if (first && !segment->is_of_this_boot && segment->start <= first->name)
		age -= MAX(segment_time_shift(first), 0);
	return age;
}

static bool has_shown(const struct segment_time *segment, wall_time time)
{
	return time >= segment->name && time + segment_time_shift(segment) < segment->end;
}

/* Where the clock has jumped over @time or had not reached it, the next setting counts. */
static wall_time find_since(const struct segment_time *all, guint count, wall_time time)
{
	for (guint i = count; i-- > 0;)
		if (has_shown(&all[i], time))
			return time + segment_time_shift(&all[i]);
	for (guint i = 0; i < count; i++)
		if (all[i].name > time)
			return time + segment_time_shift(&all[i]);
	return time;
}

static wall_time find_until(const struct segment_time *all, guint count, wall_time time,
			    wall_time since, wall_time if_never_shown)
{
	for (guint i = 0; i < count; i++)
		if (has_shown(&all[i], time) && time + segment_time_shift(&all[i]) > since)
			return time + segment_time_shift(&all[i]);
	for (guint i = 0; i < count; i++) {
		wall_time found = time + segment_time_shift(&all[i]);
		if (i > 0)
			found = MAX(found,
				    MIN(time + segment_time_shift(&all[i - 1]), all[i].start));
		if (all[i].name > time && found > since)
			return found;
	}
	return if_never_shown;
}

struct query_times segment_times_find(const GArray *segments, struct query_times asked,
				      uint64_t now)
{
	const struct segment_time *all = (const struct segment_time *)segments->data;
	struct query_times window = { asked.since, asked.until, true, true };
	/* No segment may have begun since the last step. */
	bool is_recent = segments->len && all[segments->len - 1].is_of_this_boot &&
			 asked.since >= all[segments->len - 1].start && asked.since <= now;
	if (is_recent)
		return window;
	if (!asked.since_is_relative)
		window.since = find_since(all, segments->len, asked.since);
	/* Times from before a step back are not to be waited for. */
	wall_time since_shift = asked.since > now ? window.since - asked.since : 0;
	if (!asked.until_is_relative)
		window.until = find_until(all, segments->len, asked.until, window.since,
					  asked.until + since_shift);
	return window;
}
