/* Turns perf's records into changes of the process table. */
#include "collectors/perf/process_records.h"

#include <sys/sysmacros.h>

#include "collectors/cpu_usage.h"

struct mapping_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t start, size, file_offset;
	/* The header may say that a build id lies here, if another listener has asked for one. */
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char name[];
};

struct name_record {
	struct perf_event_header header;
	int32_t pid, tid;
	char name[];
};

struct task_record {
	struct perf_event_header header;
	int32_t pid, parent_pid, tid, parent_tid;
};

static void apply_mapping(struct process_table *table, const struct mapping_record *record,
			  uint64_t time)
{
	if (!process_table_follows(table, record->pid))
		return;
	g_autofree char *name = g_strdup(record->name);
	struct mapped_file file = {
		.path = mapping_name_to_path(name),
		.device = makedev(record->major, record->minor),
		.inode = record->inode,
		.generation = (uint32_t)record->generation,
		.start = { record->start },
		.end = { record->start + record->size },
		.time = time,
	};
	/* For memory that has no file, the kernel puts the address here. */
	bool has_file = file.path && file.path[0] == '/';
	process_table_map(table, record->pid, &file, has_file ? record->file_offset : 0, time);
}

void process_record_apply(struct process_table *table, const struct perf_event_header *record,
			  uint64_t time)
{
	const struct task_record *task = (const void *)record;
	const struct name_record *name = (const void *)record;
	/* All of them start with the pid, which is 0 outside our pid namespace. */
	if (task->pid <= 0)
		return;
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		apply_mapping(table, (const void *)record, time);
		break;
	case PERF_RECORD_COMM:
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			process_table_exec(table, name->pid, name->name, time);
		else
			process_table_rename(table, name->pid, name->tid, name->name);
		break;
	case PERF_RECORD_FORK:
		process_table_fork(table, task->parent_pid, task->parent_tid, task->pid, task->tid,
				   time);
		break;
	case PERF_RECORD_EXIT:
		process_table_exit(table, task->pid, task->tid, time);
		cpu_usage_hand_on(table, task->pid, task->parent_pid, time);
		break;
	}
}
