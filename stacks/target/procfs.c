/* Reads and parses the files of /proc. */
#include "stacks/target/procfs.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "stacks/target/broker.h"
#include "stacks/target/program_mark.h"

#define FIRST_PID_NAMESPACE 0xeffffffcu
#define FORKED_FLAG 0x00000040
#define KERNEL_THREAD_FLAG 0x00200000

/* The columns of a stat file, as proc(5) numbers them. */
enum stat_column {
	STAT_PARENT = 4,
	STAT_GROUP,
	STAT_SESSION,
	STAT_FLAGS = 9,
	STAT_REAPED_FAULTS = 11,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME,
	STAT_REAPED_USER_TIME,
	STAT_REAPED_SYSTEM_TIME,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_CODE_START = 26,
	STAT_CODE_END,
	STAT_STACK_START,
	STAT_IGNORED_SIGNALS = 33,
	STAT_COLUMNS
};

static FILE *open_file(const char *path)
{
	FILE *file = fopen(path, "re");
	if (file || errno != EACCES || !broker_is_connected() || !g_str_has_suffix(path, "/maps"))
		return file;
	/* The number before the name is a thread's, or a main thread's. */
	g_autofree char *task = g_path_get_dirname(path);
	int fd = broker_open_by_id(BROKER_MAPS, (int)strtol(strrchr(task, '/') + 1, NULL, 10));
	return fd < 0 ? NULL : fdopen(fd, "r");
}

char *procfs_read(size_t *size, const char *format, ...)
{
	char path[128] = "/proc/";
	va_list arguments;
	va_start(arguments, format);
	g_vsnprintf(path + strlen(path), sizeof(path) - strlen(path), format, arguments);
	va_end(arguments);

	/* g_file_get_contents() would lose errno, which tells "gone" from "not yours". */
	FILE *file = open_file(path);
	if (!file)
		return NULL;
	GString *text = g_string_new(NULL);
	char block[4096];
	for (size_t count; (count = fread(block, 1, sizeof(block), file)) > 0;)
		g_string_append_len(text, block, (gssize)count);
	int failure = ferror(file) ? errno : 0;
	fclose(file);
	if (size)
		*size = text->len;
	char *result = g_string_free(text, failure != 0);
	errno = failure;
	return result;
}

bool procfs_parse_status(const char *text, struct task_status *status)
{
	/* A name may hold anything, brackets too. */
	const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
	if (!name || !name_end || name_end < name || strlen(name_end) < 4)
		return false;
	uint64_t columns[STAT_COLUMNS];
	char *at = (char *)name_end + 3;
	for (int column = STAT_PARENT; column < STAT_COLUMNS; column++)
		columns[column] = strtoull(at, &at, 10);

	uint64_t tick = SECOND / sysconf(_SC_CLK_TCK);
	*status = (struct task_status){
		.state = name_end[2],
		.parent = (pid_t)columns[STAT_PARENT],
		.group = (pid_t)columns[STAT_GROUP],
		.session = (pid_t)columns[STAT_SESSION],
		.is_kernel_thread = columns[STAT_FLAGS] & KERNEL_THREAD_FLAG,
		.is_forked = columns[STAT_FLAGS] & FORKED_FLAG,
		.has_reaped = columns[STAT_REAPED_FAULTS],
		.ignores_children = columns[STAT_IGNORED_SIGNALS] >> (SIGCHLD - 1) & 1,
		.start_time = columns[STAT_START_TIME] * tick,
		.cpu_time = (columns[STAT_USER_TIME] + columns[STAT_SYSTEM_TIME]) * tick,
		.reaped_cpu_time =
			(columns[STAT_REAPED_USER_TIME] + columns[STAT_REAPED_SYSTEM_TIME]) * tick,
		.threads = columns[STAT_THREADS],
		.code_start = { columns[STAT_CODE_START] },
		.code_end = { columns[STAT_CODE_END] },
	};
	if (columns[STAT_CODE_END] > 1)
		status->program_mark =
			program_mark_of(columns[STAT_CODE_END], columns[STAT_STACK_START]);
	g_strlcpy(status->name, name + 1, MIN((size_t)(name_end - name), sizeof(status->name)));
	return true;
}

bool procfs_status(pid_t pid, pid_t tid, struct task_status *status)
{
	g_autofree char *text = tid ? procfs_read(NULL, "%d/task/%d/stat", pid, tid)
				    : procfs_read(NULL, "%d/stat", pid);
	return text && procfs_parse_status(text, status);
}

uint64_t procfs_program_start(pid_t tid)
{
	/* A fork has mappings of its parent's. Whoever adopts an orphan is older still. */
	uint64_t start = 0;
	struct task_status status = { .parent = (pid_t)procfs_status_number(tid, "Tgid", 10) };
	while (status.parent > 0 && procfs_status(status.parent, status.parent, &status) &&
	       (!start || status.start_time <= start)) {
		start = status.start_time;
		if (!status.is_forked)
			break;
	}
	return start;
}

int64_t procfs_status_number(pid_t pid, const char *key, unsigned base)
{
	g_autofree char *text = procfs_read(NULL, "%d/status", pid);
	g_autofree char *label = g_strdup_printf("\n%s:", key);
	const char *line = text ? strstr(text, label) : NULL;
	return line ? g_ascii_strtoll(line + strlen(label), NULL, base) : -1;
}

uint32_t procfs_pid_namespace(void)
{
	struct stat status;
	if (stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == FIRST_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

pid_t procfs_last_pid(void)
{
	g_autofree char *load = procfs_read(NULL, "loadavg");
	const char *last = load ? strrchr(load, ' ') : NULL;
	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void procfs_parse_ids(const char *text, GArray *ids)
{
	char *end;
	for (pid_t id; id = (pid_t)strtol(text, &end, 10), end != text; text = end)
		/* A process outside our pid namespace is listed as 0. */
		if (id > 0)
			g_array_append_val(ids, id);
}

static GArray *list_ids(const char *folder)
{
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
	for (const char *name; entries && (name = g_dir_read_name(entries));)
		procfs_parse_ids(name, ids);
	return ids;
}

GArray *procfs_list_processes(void)
{
	return list_ids("/proc");
}

GArray *procfs_list_threads(pid_t pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
	return list_ids(folder);
}

void procfs_list_children(pid_t pid, pid_t tid, GArray *children)
{
	g_autofree char *text = procfs_read(NULL, "%d/task/%d/children", pid, tid);
	if (text)
		procfs_parse_ids(text, children);
}

bool procfs_has_thread(pid_t pid, pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d", pid, tid);
	return access(path, F_OK) == 0;
}

bool procfs_is_live(pid_t pid, pid_t tid)
{
	struct task_status status;
	return procfs_status(pid, tid, &status) && status.state != 'Z' && status.state != 'X';
}

pid_t procfs_live_thread(pid_t pid)
{
	if (procfs_is_live(pid, pid))
		return pid;
	g_autoptr(GArray) tids = procfs_list_threads(pid);
	for (guint i = 0; i < tids->len; i++)
		if (procfs_is_live(pid, g_array_index(tids, pid_t, i)))
			return g_array_index(tids, pid_t, i);
	return 0;
}

static char **split_at_zeros(const char *text, size_t size)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		g_strv_builder_add(words, text + at);
	return g_strv_builder_end(words);
}

char **procfs_split_arguments(char *text, size_t size)
{
	/* A program that rewrites its title pads it with zeros. */
	while (size > 0 && !text[size - 1])
		size--;
	if (size > MOST_ARGUMENT_BYTES) {
		size = MOST_ARGUMENT_BYTES;
		memset(text + size - 3, '.', 3);
	}
	text[size] = '\0';
	return split_at_zeros(text, size);
}

char **procfs_arguments(pid_t pid)
{
	size_t size;
	g_autofree char *text = procfs_read(&size, "%d/cmdline", pid);
	return text ? procfs_split_arguments(text, size) : NULL;
}

char **procfs_environment(pid_t pid)
{
	size_t size;
	g_autofree char *text = procfs_read(&size, "%d/environ", pid);
	return split_at_zeros(text, text ? size : 0);
}

const char *mapping_name_to_path(char *name)
{
	static const char deleted[] = " (deleted)";
	if (g_str_has_suffix(name, deleted))
		name[strlen(name) - strlen(deleted)] = '\0';
	if (g_str_equal(name, "[vdso]"))
		return name;
	bool is_anonymous = name[0] != '/' || g_str_equal(name, "//anon") ||
			    g_str_equal(name, "/dev/zero") || g_str_equal(name, "/anon_hugepage") ||
			    g_str_has_prefix(name, "/SYSV");
	return is_anonymous ? NULL : name;
}

/* It is the one byte that a maps file spells out. */
static char *restore_newlines(char *name)
{
	for (char *at = name; (at = strstr(at, "\\012"));) {
		*at++ = '\n';
		memmove(at, at + 3, strlen(at + 3) + 1);
	}
	return name;
}

/* start-end rwxp offset major:minor inode path */
static bool parse_mapping(char *line, struct maps_reader *reader)
{
	const char *rights = strchr(line, ' ');
	if (!rights || strnlen(rights, 6) < 6)
		return false;
	bool is_code = rights[3] == 'x';
	if (!is_code && !(reader->wants_data && rights[2] == 'w' && rights[4] == 'p'))
		return false;
	struct mapped_file *file = &reader->file;
	char *at;
	file->start.value = strtoull(line, &at, 16);
	file->end.value = strtoull(at + 1, &at, 16);
	reader->file_offset = strtoull(rights + 5, &at, 16);
	unsigned major = strtoul(at, &at, 16);
	if (*at != ':')
		return false;
	file->device = makedev(major, strtoul(at + 1, &at, 16));
	file->inode = strtoull(at, &at, 10);
	file->path = mapping_name_to_path(restore_newlines(at + strspn(at, " ")));
	return is_code || file->path;
}

bool maps_reader_next(struct maps_reader *reader)
{
	for (char *line; (line = strsep(&reader->rest, "\n"));)
		if (parse_mapping(line, reader))
			return true;
	return false;
}

/* A line holds a clock's name, signed seconds, and nanoseconds to add to those. */
static int64_t offset_of(const char *text, const char *clock)
{
	char *at = text ? strstr(text, clock) : NULL;
	if (!at)
		return 0;
	int64_t seconds = g_ascii_strtoll(at + strlen(clock), &at, 10);
	return seconds * (int64_t)SECOND + g_ascii_strtoll(at, NULL, 10);
}

struct clock_offsets time_namespace_offsets(pid_t pid)
{
	g_autofree char *text = procfs_read(NULL, "%d/timens_offsets", pid);
	return (struct clock_offsets){ offset_of(text, "monotonic"), offset_of(text, "boottime") };
}

/* The last number of the NSpid line, which anyone may read. */
pid_t task_own_id(pid_t pid, pid_t tid)
{
	g_autofree char *status = procfs_read(NULL, "%d/task/%d/status", pid, tid);
	char *line = status ? strstr(status, "\nNSpid:\t") : NULL;
	if (!line)
		return status ? tid : 0;
	*strchrnul(line + 1, '\n') = '\0';
	return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}
