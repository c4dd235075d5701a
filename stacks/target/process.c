/* Processes and threads: their lives as objects, their memory and their mappings. */
#include "stacks/target/process.h"

#include <errno.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "stacks/target/closed_memory.h"
#include "stacks/target/copied_code.h"
#include "stacks/target/root_folder.h"

/* Once the main thread has exited, the kernel shows the process only through another. */
static pid_t live_tid(const struct process *process)
{
	pid_t tid = process->has_ended ? 0 : procfs_live_thread(process->pid);
	return tid ? tid : process->pid;
}

static size_t read_live_memory(struct target_memory *memory, uint64_t address, void *to,
			       size_t size)
{
	struct process *process = (struct process *)memory;
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	struct iovec here = { to, size }, there = { (void *)address, size };
	errno = ESRCH;
	if (process->has_ended)
		return 0;
	ssize_t done = process_vm_readv(process->pid, &here, 1, &there, 1, 0);
	if (done < 0 && errno == ESRCH) {
		if (!process->stand_in || !procfs_is_live(process->pid, process->stand_in))
			process->stand_in = live_tid(process);
		done = process_vm_readv(process->stand_in, &here, 1, &there, 1, 0);
	}
	if (done < 0 && errno == EPERM)
		return closed_memory_read(process, address, to, size);
	return MAX(done, 0);
}

struct process *process_new(const struct process_commons *commons, pid_t pid, uint64_t time)
{
	struct process *process = g_rc_box_new0(struct process);
	process->live_memory.read = read_live_memory;
	process->memory = &process->live_memory;
	process->commons = commons;
	process->pid = pid;
	process->compared_time = time;
	process->start_time = clock_since_boot(time);
	process->threads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)thread_unref);
	address_space_init(&process->space, time);
	return process;
}

struct process *process_ref(struct process *process)
{
	return g_rc_box_acquire(process);
}

static void process_clear(void *data)
{
	struct process *process = data;
	g_hash_table_unref(process->threads);
	g_strfreev(process->arguments);
	address_space_clear(&process->space);
	g_clear_pointer(&process->loaded_files, loaded_files_free);
	root_folder_unref(process->root);
	closed_memory_leave(process);
	g_free(process->closed_memory);
}

void process_unref(struct process *process)
{
	g_rc_box_release_full(process, process_clear);
}

struct thread *thread_new(struct process *process, pid_t tid, const char *name)
{
	struct thread *thread = g_rc_box_new0(struct thread);
	thread->process = process_ref(process);
	thread->tid = tid;
	g_strlcpy(thread->name, name, sizeof(thread->name));
	return thread;
}

struct thread *thread_ref(struct thread *thread)
{
	return g_rc_box_acquire(thread);
}

static void thread_clear(void *data)
{
	struct thread *thread = data;
	g_clear_pointer(&thread->labels, g_rc_box_release);
	process_unref(thread->process);
}

void thread_unref(struct thread *thread)
{
	g_rc_box_release_full(thread, thread_clear);
}

char *process_maps(const struct process *process)
{
	return procfs_read(NULL, "%d/task/%d/maps", process->pid, live_tid(process));
}

bool process_read_mappings(struct process *process)
{
	uint64_t time = clock_now(), done_up_to = 0;
	g_autofree char *maps = process_maps(process);
	int failure = errno;
	for (struct maps_reader each = { .rest = maps }; maps_reader_next(&each);) {
		address_space_unmap(&process->space, done_up_to, each.file.start.value, time);
		address_space_map(&process->space, &each.file, each.file_offset, time);
		done_up_to = each.file.end.value;
	}
	address_space_unmap(&process->space, done_up_to, UINT64_MAX, time);
	process->read_time = time;
	process->is_in_doubt = false;
	process->has_closed_mappings = !maps && failure == EACCES;
	errno = failure;
	return maps != NULL;
}

static bool read_root_through(struct process *process, pid_t tid)
{
	struct root_folder *root = root_folder_open(process->commons->root_folders, tid);
	if (!root)
		return false;
	root_folder_unref(process->root);
	process->root = root;
	return true;
}

void process_read_root(struct process *process)
{
	/* This runs at each fork, and finding a live thread costs more than the rest of it. */
	if (process->has_ended || !read_root_through(process, process->pid))
		read_root_through(process, live_tid(process));
}

static void process_describe(struct process *process, pid_t tid)
{
	process->is_described = true;
	g_auto(GStrv) arguments = procfs_arguments(tid);
	/* Under another name it has gone on to another program, whose arguments these are. */
	struct task_status status;
	if (procfs_status(process->pid, process->pid, &status) &&
	    g_str_equal(status.name, process->name))
		process->arguments = g_steal_pointer(&arguments);
}

void thread_describe(struct thread *thread)
{
	struct process *process = thread->process;
	if (!process->is_described)
		process_describe(process, thread->tid ?: process->pid);
	if (thread->name[0])
		return;
	struct task_status status;
	bool is_there = procfs_status(process->pid, thread->tid, &status) && status.name[0];
	thread_rename(thread, is_there ? status.name : process->name[0] ? process->name : "?");
}

void thread_rename(struct thread *thread, const char *name)
{
	if (g_str_equal(thread->name, name))
		return;
	g_strlcpy(thread->name, name, sizeof(thread->name));
	thread->version++;
	struct process *process = thread->process;
	if (thread->tid == process->pid && name != process->name) {
		g_strlcpy(process->name, name, sizeof(process->name));
		process->version++;
	}
}

/* A thread that is held still is read as it is now. */
static uint64_t stack_moment(const struct process *process)
{
	uint64_t now = clock_now();
	return MIN(process->stack_time, now);
}

static struct file_holder holder_of(struct process *process, const struct mapping *mapping)
{
	struct file_holder holder = { .tid = live_tid(process),
				      .memory = process->memory,
				      .file_offset = mapping->file_offset,
				      .time = stack_moment(process) };
	read_root_through(process, holder.tid);
	holder.root = root_folder_descriptor(process->root);
	return holder;
}

static void find_own_image(struct process *process, struct mapping *mapping)
{
	struct file_holder holder = holder_of(process, mapping);
	struct image *image = image_store_find(process->commons->images, &mapping->file, &holder);
	mapping->retry_time =
		image_store_may_find_later(image) ? holder.time + clock_file_step() : 0;

	/* Runtimes keep the code that they compile in memfds, and in files that are not ELF. */
	if (!image_facts(image)->problem) {
		mapping_place(mapping, image, &process->space);
	} else if (!g_str_has_prefix(mapping->file.path, "/memfd:")) {
		mapping->image = image;
		mapping->bias = mapping->file_offset - mapping->file.start.value;
	}
}

static void resolve_mapping(struct process *process, struct mapping *mapping)
{
	if (mapping->is_copy) {
		struct file_holder holder = holder_of(process, mapping);
		if (copied_code_still_matches(mapping, &holder))
			return;
		process->has_overwritten_copy = true;
		address_space_move_stamp(&process->space, holder.time);
		mapping->stamp = process->space.stamp;
	}
	mapping->is_resolved = true;
	mapping->is_copy = false;
	mapping->image = NULL;
	mapping->bias = mapping->retry_time = 0;
	if (mapping->file.path && process->finder)
		process->finder->find(process->finder, mapping);
	else if (mapping->file.path)
		find_own_image(process, mapping);
	if (copied_code_is_possible(process, mapping)) {
		struct file_holder holder = holder_of(process, mapping);
		copied_code_find(process, mapping, &holder);
	}
}

struct mapping *process_locate(struct process *process, struct process_address address,
			       struct frame *frame)
{
	struct mapping *mapping = address_space_find(&process->space, address);
	if (!mapping)
		return NULL;
	if (!mapping->is_resolved ||
	    (mapping->retry_time && stack_moment(process) > mapping->retry_time))
		resolve_mapping(process, mapping);
	*frame = (struct frame){
		.kind = mapping->image ? FRAME_NATIVE : FRAME_JIT,
		.image = mapping->image,
		.offset = address.value + mapping->bias,
	};
	if (mapping->is_copy && !copied_code_holds(mapping, frame->offset))
		*frame = (struct frame){ .kind = FRAME_JIT, .offset = address.value };
	return mapping;
}
