/* Checks whose a file is, and follows it with pread(), which a shrinking file cannot upset. */
#include "stacks/runtimes/jit/code_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "stacks/target/broker.h"

#define LONGEST_FILE ((uint64_t)4 << 30)
/* A process's start and a file's time are both rounded to ticks. */
#define CLOCK_SLACK (100 * MILLISECOND)

struct code_file *code_file_new(int descriptor, const char *path, code_reader *read,
				struct code_map *map)
{
	struct code_file *file = g_new(struct code_file, 1);
	*file = (struct code_file){
		.descriptor = descriptor, .path = g_strdup(path), .read = read, .reading.map = map
	};
	fstat(descriptor, &file->status);
	return file;
}

void code_file_free(struct code_file *file)
{
	close(file->descriptor);
	code_reading_clear(&file->reading);
	g_free(file->path);
	g_free(file);
}

static bool is_rewritten(const struct code_file *file, const struct stat *status)
{
	if ((file->reading.expects_rewrites || file->reading.is_stale) && file->offset &&
	    memcmp(&status->st_mtim, &file->status.st_mtim, sizeof(status->st_mtim)) != 0)
		return true;
	uint8_t tail[sizeof(file->tail)];
	return pread(file->descriptor, tail, file->tail_size, (off_t)file->tail_offset) !=
		       (ssize_t)file->tail_size ||
	       memcmp(tail, file->tail, file->tail_size) != 0;
}

static void restart(struct code_file *file)
{
	code_reading_clear(&file->reading);
	file->reading = (struct code_reading){ .map = file->reading.map,
					       .since = file->reading.since,
					       .clock_lead = file->reading.clock_lead,
					       .expects_rewrites = file->reading.expects_rewrites,
					       .edition = file->reading.edition + 1 };
	file->offset = file->tail_offset = file->tail_size = 0;
}

/* Returns how many bytes it took. */
static size_t read_window(struct code_file *file, uint8_t *window, size_t room)
{
	ssize_t size = pread(file->descriptor, window, room, (off_t)file->offset);
	if (size <= 0)
		return 0;
	file->reading.now = clock_now();
	uint64_t step = file->read(&file->reading, window, size);
	size_t taken = MIN(step, (size_t)size);
	if (taken) {
		file->tail_size = MIN(taken, sizeof(file->tail));
		file->tail_offset = file->offset + taken - file->tail_size;
		memcpy(file->tail, window + taken - file->tail_size, file->tail_size);
	}
	file->offset += step;
	if (file->offset > LONGEST_FILE)
		file->reading.problem = "it is longer than 4 GiB";
	return taken;
}

bool code_file_read(struct code_file *file, size_t budget)
{
	uint64_t start_time = clock_now();
	struct stat status = { 0 };
	fstat(file->descriptor, &status);
	if (is_rewritten(file, &status))
		restart(file);
	file->status = status;
	if ((uint64_t)status.st_size > file->offset) {
		size_t room = MIN(status.st_size - file->offset, CODE_READING_WINDOW);
		g_autofree uint8_t *window = g_malloc(room);
		size_t done = 0;
		for (size_t taken = 1;
		     taken && !file->reading.problem && file->offset < (uint64_t)status.st_size;
		     done += taken) {
			if (done >= budget)
				return false;
			taken = read_window(file, window, room);
		}
	}
	file->reading.since = start_time;
	return true;
}

void code_file_discard_read(struct code_file *file)
{
	if (file->discarded < file->tail_offset)
		fallocate(file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			  (off_t)file->tail_offset);
	file->discarded = file->tail_offset;
}

char *code_file_take_problem(struct code_file *file)
{
	if (!file->reading.problem || file->has_told_problem)
		return NULL;
	file->has_told_problem = true;
	return g_strdup_printf("%s: %s", file->path, file->reading.problem);
}

bool code_file_is(const struct code_file *file, int descriptor)
{
	struct stat other;
	return fstat(descriptor, &other) == 0 && file->status.st_dev == other.st_dev &&
	       file->status.st_ino == other.st_ino;
}

bool code_file_is_linked(const struct code_file *file)
{
	struct stat status;
	return fstat(file->descriptor, &status) == 0 && status.st_nlink > 0;
}

/* A link could lead to any of root's files, which the target itself may not read. */
static bool is_reached_by_link(int descriptor, const char *path, const struct stat *status)
{
	g_autofree char *link = g_strdup_printf("/proc/thread-self/fd/%d", descriptor);
	g_autofree char *real = g_file_read_link(link, NULL);
	return status->st_nlink > 1 || !real || !g_str_has_suffix(real, path);
}

static double age_of(const struct stat *status)
{
	return (double)g_get_real_time() * 1e3 -
	       ((double)status->st_mtim.tv_sec * 1e9 + (double)status->st_mtim.tv_nsec);
}

uint64_t code_file_age(const struct code_file *file)
{
	return (uint64_t)CLAMP(age_of(&file->status), 0, (double)(INT64_MAX / 2));
}

static bool is_older_than(const struct stat *status, uint64_t time)
{
	return age_of(status) > (double)clock_read(CLOCK_BOOTTIME) - (double)time + CLOCK_SLACK;
}

enum use { USE_UNKNOWN, USE_CLOSED, USE_OPEN };

static enum use find_use(pid_t pid, const struct stat *status)
{
	enum use use = USE_UNKNOWN;
	g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
	g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
	for (const char *number; descriptors && (number = g_dir_read_name(descriptors));) {
		g_autofree char *link = g_build_filename(folder, number, NULL);
		struct statx held;
		if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO, &held) != 0)
			continue;
		if (held.stx_ino == status->st_ino &&
		    makedev(held.stx_dev_major, held.stx_dev_minor) == status->st_dev)
			return USE_OPEN;
		use = USE_CLOSED;
	}
	return use;
}

bool code_file_is_closed_in(const struct code_file *file, pid_t pid)
{
	return find_use(pid, &file->status) == USE_CLOSED;
}

static const char *find_refusal(const struct code_file_writer *writer, int descriptor,
				const char *path)
{
	struct stat status;
	if (fstat(descriptor, &status) != 0)
		return g_strerror(errno);
	/* A file's age says nothing once the clock has stepped forward. */
	if (is_older_than(&status, writer->start_time) &&
	    find_use(writer->pid, &status) != USE_OPEN)
		return "it is older than the process";
	if (status.st_uid == writer->user)
		return NULL;
	/* A server may have opened it before it gave up root's rights. */
	if (status.st_uid == 0 && !is_reached_by_link(descriptor, path, &status))
		return NULL;
	return "it belongs to another user than the process";
}

int code_file_open(const struct code_file_writer *writer, const char *path, const char **refusal)
{
	int descriptor = broker_open_file(BROKER_CODE_LIST, writer->root, path);
	*refusal = descriptor >= 0   ? find_refusal(writer, descriptor, path)
		   : errno == EACCES ? "profd may not read it"
				     : NULL;
	if (*refusal)
		descriptor_close(&descriptor);
	return descriptor;
}
