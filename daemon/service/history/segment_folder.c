/* Lists, measures and removes segments by name. It follows no link and reads no file. */
#include "daemon/service/history/segment_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/profile/order.h"
#include "base/clock.h"

#define ENDING ".profd"
#define UNFINISHED_ENDING ".new"
/* In place of an ending. */
#define STAMPS NULL
#define DIGITS 19
#define BLOCK_SIZE 512
/* While one worker relieves another, each may have an unfinished segment. */
#define LONGEST_UNFINISHED (3600 * SECOND)

static struct segment_name name_with(uint64_t start, const char *ending)
{
	struct segment_name name;
	g_snprintf(name.text, sizeof(name.text), "%0*" PRIu64 "%s", DIGITS, start, ending);
	return name;
}

struct segment_name segment_folder_name(uint64_t name)
{
	return name_with(name, ENDING);
}

struct segment_name segment_folder_unfinished_name(uint64_t name)
{
	return name_with(name, UNFINISHED_ENDING);
}

static struct segment_name stamp_name(const struct segment_time *segment)
{
	struct segment_name name;
	g_snprintf(name.text, sizeof(name.text), ".%" PRIu64 ".%" PRIu64 ".%" PRIx64 ".%" PRIu64,
		   segment->name, segment->boot_number, segment->boot_id, segment->uptime);
	return name;
}

/* Only the spelling of stamp_name() is a stamp, so that each can be removed by its numbers. */
static bool parse_stamp(const char *text, struct segment_time *segment)
{
	uint64_t *fields[] = { &segment->name, &segment->boot_number, &segment->boot_id,
			       &segment->uptime };
	char *rest = (char *)text;
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		if (*rest != '.')
			return false;
		*fields[i] =
			g_ascii_strtoull(rest + 1, &rest, fields[i] == &segment->boot_id ? 16 : 10);
	}
	return segment->boot_id && g_str_equal(text, stamp_name(segment).text);
}

static bool parse_name(const char *text, const char *ending, struct segment_time *segment)
{
	if (ending == STAMPS)
		return parse_stamp(text, segment);
	segment->name = g_ascii_strtoull(text, NULL, 10);
	return strspn(text, G_CSET_DIGITS) == DIGITS && g_str_equal(text + DIGITS, ending);
}

static int compare_names(const void *left, const void *right)
{
	const struct segment_time *a = left, *b = right;
	return COMPARE(a->name, b->name);
}

/* Of struct segment_time, in the order of their names. */
static GArray *list_with(int folder, const char *ending)
{
	GArray *found = g_array_new(FALSE, FALSE, sizeof(struct segment_time));
	/* Other processes share @folder's position. */
	DIR *entries = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	if (!entries)
		return found;
	for (const struct dirent *entry; (entry = readdir(entries));) {
		struct segment_time segment = { 0 };
		if (parse_name(entry->d_name, ending, &segment))
			g_array_append_val(found, segment);
	}
	closedir(entries);
	g_array_sort(found, compare_names);
	return found;
}

static struct segment_time *find_name(GArray *segments, const struct segment_time *wanted)
{
	guint index;
	return g_array_binary_search(segments, wanted, compare_names, &index)
		       ? &g_array_index(segments, struct segment_time, index)
		       : NULL;
}

static struct stat examine(int folder, uint64_t name)
{
	struct stat status = { 0 };
	fstatat(folder, segment_folder_name(name).text, &status, AT_SYMLINK_NOFOLLOW);
	return status;
}

static uint64_t length_by(const struct stat *status, uint64_t name)
{
	wall_time written = (wall_time)status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
	return CLAMP(written - name, 0, INT64_MAX);
}

static uint64_t measure(void *folder, uint64_t name)
{
	struct stat status = examine(GPOINTER_TO_INT(folder), name);
	return length_by(&status, name);
}

GArray *segment_folder_list(int folder, struct host_clock clock)
{
	/* In this order: a stamp is made before its segment, and removed after it. */
	GArray *segments = list_with(folder, ENDING);
	g_autoptr(GArray) stamps = list_with(folder, STAMPS);
	for (guint i = 0; i < segments->len; i++) {
		struct segment_time *segment = &g_array_index(segments, struct segment_time, i);
		*segment = *(find_name(stamps, segment) ?: segment);
	}
	segment_times_place(segments,
			    &(struct segment_placing){ clock, host_clock_boot_id(), measure,
						       GINT_TO_POINTER(folder) });
	return segments;
}

static uint64_t number_boot(const GArray *stamps, uint64_t boot_id)
{
	uint64_t highest = 0;
	for (guint i = 0; i < stamps->len; i++) {
		const struct segment_time *stamp = &g_array_index(stamps, struct segment_time, i);
		if (stamp->boot_id == boot_id)
			return stamp->boot_number;
		highest = MAX(highest, stamp->boot_number);
	}
	return highest + 1;
}

int segment_folder_create(int folder, struct segment_time *segment)
{
	if (!segment->boot_id) {
		g_autoptr(GArray) stamps = list_with(folder, STAMPS);
		segment->boot_id = host_clock_boot_id();
		segment->boot_number = number_boot(stamps, segment->boot_id);
		while (find_name(stamps, segment) || examine(folder, segment->name).st_nlink)
			segment->name++;
	}
	if (mknodat(folder, stamp_name(segment).text, S_IFREG | 0640, 0) != 0 && errno != EEXIST)
		return -1;
	return openat(folder, segment_folder_unfinished_name(segment->name).text,
		      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
}

void segment_folder_remove(int folder, const struct segment_time *segment)
{
	unlinkat(folder, segment_folder_name(segment->name).text, 0);
	unlinkat(folder, segment_folder_unfinished_name(segment->name).text, 0);
	unlinkat(folder, stamp_name(segment).text, 0);
}

struct segment_folder_summary segment_folder_sum_up(int folder)
{
	g_autoptr(GArray) segments = segment_folder_list(folder, host_clock_read());
	const struct segment_time *all = (const struct segment_time *)segments->data;
	struct segment_folder_summary summary = { .segments = segments->len };
	if (segments->len)
		summary.oldest_unix_time = MAX(all[0].start, 1);
	for (guint i = 0; i < segments->len; i++)
		summary.bytes += (uint64_t)examine(folder, all[i].name).st_blocks * BLOCK_SIZE;
	return summary;
}

void segment_folder_remove_leftovers(int folder)
{
	g_autoptr(GArray) unfinished = list_with(folder, UNFINISHED_ENDING);
	g_autoptr(GArray) stamps = list_with(folder, STAMPS);
	for (guint i = 0; i < unfinished->len; i++) {
		const struct segment_time *file =
			&g_array_index(unfinished, struct segment_time, i);
		if (!find_name(stamps, file))
			unlinkat(folder, segment_folder_unfinished_name(file->name).text, 0);
	}
	uint64_t boot_id = host_clock_boot_id(), uptime = clock_read(CLOCK_BOOTTIME);
	for (guint i = 0; i < stamps->len; i++) {
		const struct segment_time *stamp = &g_array_index(stamps, struct segment_time, i);
		if (!examine(folder, stamp->name).st_nlink &&
		    (stamp->boot_id != boot_id || stamp->uptime + LONGEST_UNFINISHED < uptime))
			segment_folder_remove(folder, stamp);
	}
}

void segment_folder_prune(int folder, uint64_t size, uint64_t age)
{
	struct host_clock clock = host_clock_read();
	g_autoptr(GArray) segments = segment_folder_list(folder, clock);
	const struct segment_time *all = (const struct segment_time *)segments->data;
	/* Nothing goes for its age while one that was written earlier is young enough to stay. */
	guint first_kept = segments->len;
	uint64_t newer_bytes = 0;
	for (guint i = segments->len; i-- > 0;) {
		struct stat status = examine(folder, all[i].name);
		newer_bytes += (uint64_t)status.st_blocks * BLOCK_SIZE;
		if (newer_bytes > size)
			break;
		if (segment_times_age(segments, i, length_by(&status, all[i].name),
				      clock.unix_time) <= age)
			first_kept = i;
	}
	for (guint i = 0; i < first_kept; i++)
		segment_folder_remove(folder, &all[i]);
}
