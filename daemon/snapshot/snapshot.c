/* Reads threads into a snapshot, with the unwinder and the names that recordings use. */
#include "daemon/snapshot/snapshot.h"

#include "base/descriptor.h"
#include "base/signal_set.h"
#include "collectors/agent/finder.h"
#include "collectors/agent/kept_code.h"
#include "collectors/wall/still_thread.h"
#include "stacks/runtimes/activities.h"
#include "stacks/runtimes/engine/store.h"
#include "stacks/target/core/core_process.h"

/* Reaches the root of an overflowed stack of the usual 8 MiB, however small its frames. */
#define DEEPEST_WALK (1u << 20)
/* A fault this near the stack pointer means that the stack has run out. */
#define STACK_REACH_BELOW 4096
#define STACK_REACH_ABOVE (1 << 20)
/* Frames of an interpreter's compiled code in a row. */
#define DEEPEST_OWN_CODE 16

static void take_note(struct sink *sink, const char *text)
{
	GPtrArray *notes = ((struct snapshot *)sink)->notes;
	if (!g_ptr_array_find_with_equal_func(notes, text, g_str_equal, NULL))
		g_ptr_array_add(notes, g_strdup(text));
}

static void thread_free(void *data)
{
	struct snapshot_thread *thread = data;
	thread_unref(thread->sample.thread);
	g_ptr_array_unref(thread->frames);
	g_strfreev(thread->kernel_frames);
	g_free(thread->exception_type);
	g_free(thread->exception_message);
	g_free(thread);
}

struct snapshot *snapshot_new_empty(pid_t pid, const struct naming_options *naming)
{
	sigset_t child = signal_set_of(SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &child, NULL);
	signal(SIGCHLD, SIG_DFL);

	struct snapshot *snapshot = g_new(struct snapshot, 1);
	*snapshot = (struct snapshot){
		.sink = { .take_note = take_note },
		.pid = pid,
		.sampling = { .scope = { .pids = &snapshot->pid, .pid_count = 1 },
			      .mode = SAMPLE_NOTHING,
			      .max_depth = DEEPEST_WALK },
		.threads = g_ptr_array_new_with_free_func(thread_free),
		.awaited = g_hash_table_new(NULL, NULL),
		.notes = g_ptr_array_new_with_free_func(g_free),
		.activities = activities_new(),
		.time = g_get_real_time(),
	};
	snapshot->capture =
		capture_new(&snapshot->sampling, naming->symbol_folders, &snapshot->sink);
	snapshot->frames = named_frames_new(naming, &snapshot->capture->stacks);
	return snapshot;
}

struct snapshot *snapshot_new(pid_t pid, const struct naming_options *naming)
{
	struct snapshot *snapshot = snapshot_new_empty(pid, naming);
	struct thread *live = process_table_thread(snapshot->capture->processes, pid,
						   procfs_live_thread(pid) ?: pid);
	thread_describe(live);
	snapshot->process = process_ref(live->process);
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	g_ptr_array_unref(snapshot->threads);
	g_clear_pointer(&snapshot->tasks, g_ptr_array_unref);
	g_hash_table_unref(snapshot->awaited);
	g_ptr_array_unref(snapshot->notes);
	named_frames_free(snapshot->frames);
	activities_free(snapshot->activities);
	process_unref(snapshot->process);
	g_clear_pointer(&snapshot->core, core_process_free);
	capture_free(snapshot->capture);
	g_free(snapshot);
}

static void read_schedule(const struct thread *thread, struct thread_schedule *schedule)
{
	auto_close int file = thread_schedule_open(thread);
	thread_schedule_read(file, schedule);
}

static void read_state(struct snapshot_thread *thread, struct thread_schedule *schedule)
{
	struct thread *known = thread->sample.thread;
	read_schedule(known, schedule);
	struct task_status status;
	if (!procfs_status(known->process->pid, known->tid, &status))
		return;
	thread_rename(known, status.name);
	thread->sample.state = thread_state_of(status.state);
	if (status.state == 'Z' || status.state == 'X')
		known->exit_time = 1;
}

struct snapshot_thread *snapshot_add_thread(struct snapshot *snapshot, struct thread *known)
{
	struct snapshot_thread *thread = g_new(struct snapshot_thread, 1);
	*thread = (struct snapshot_thread){
		.sample = sample_of(known, 0),
		.frames = g_ptr_array_new(),
		.end = WALK_UNREADABLE,
	};
	g_ptr_array_add(snapshot->threads, thread);
	/* No stream numbers a snapshot's threads, so their memo is free to hold their index. */
	known->memo.id = snapshot->threads->len;
	return thread;
}

struct snapshot_thread *snapshot_thread(struct snapshot *snapshot, pid_t tid)
{
	struct thread *known =
		process_table_thread(snapshot->capture->processes, snapshot->pid, tid);
	if (!known->memo.id) {
		struct snapshot_thread *new = snapshot_add_thread(snapshot, thread_ref(known));
		read_state(new, &new->schedule);
	}
	return snapshot->threads->pdata[known->memo.id - 1];
}

/* Above the stack pointer lies the stack itself, unless a large frame has leapt off its end. */
bool snapshot_is_overflow(const struct snapshot_thread *thread, bool is_in_guard)
{
	const uint64_t *registers = thread->sample.registers.values;
	uint64_t address = thread->signal.source, sp = registers[REGISTER_SP];
	if (thread->signal.number != SIGSEGV || thread->signal.code <= 0 ||
	    address == registers[REGISTER_IP])
		return false;
	if (address < sp)
		return sp - address <= STACK_REACH_BELOW;
	return address - sp <= STACK_REACH_ABOVE && is_in_guard;
}

static bool runtime_file_has(const struct runtime_file *file, const struct frame *frame)
{
	return frame->kind == FRAME_INTERPRETED ? frame->function->reader == file->reader
						: frame->image == file->image;
}

static const char *runtime_of_frame(const struct process *process, const struct stack *stack,
				    uint32_t level)
{
	const struct frame *frame = &stack->frames[level];
	const struct runtime_file *engine = process->engine ? process->engine->file : NULL;
	if (engine && runtime_file_has(engine, frame))
		return engine->name;
	/* An interpreter may compile code for itself. */
	const struct runtime_file *file = process->runtime_file;
	const struct frame *end = stack->frames + MIN(stack->depth, level + DEEPEST_OWN_CODE);
	while (frame->kind == FRAME_JIT && frame + 1 < end)
		frame++;
	return file && runtime_file_has(file, frame) ? file->name : NULL;
}

static void keep_frame(struct snapshot *snapshot, struct snapshot_thread *thread,
		       const struct stack *stack, uint32_t level)
{
	const struct frame *frame = &stack->frames[level];
	const char *runtime = runtime_of_frame(snapshot->process, stack, level);
	g_ptr_array_add(thread->frames, (void *)named_frames_add(snapshot->frames, frame, runtime));
	if (frame->kind == FRAME_INTERPRETED && frame->function->source == NAME_MADE_UP)
		thread->missing_frames_of = frame->function->reader;
	const struct image_facts *facts = frame->image ? image_facts(frame->image) : NULL;
	if (facts && facts->problem)
		snapshot_note(snapshot, "frames in %s have no names: %s", facts->path,
			      facts->problem);
}

static uint32_t count_library_bytes(const struct stack *stack, uint64_t sp)
{
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++)
		if (frame->image != stack->frames[0].image)
			return frame_has_sp(frame) && frame->sp ? frame->sp - (uint32_t)sp : 0;
	return 0;
}

/* Takes @stack. */
static void keep_stack(struct snapshot *snapshot, struct snapshot_thread *thread,
		       struct stack *stack)
{
	thread->library_bytes =
		count_library_bytes(stack, thread->sample.registers.values[REGISTER_SP]);
	/* A crash shows the runtime's own frames, which tell its bug. */
	struct stack *marked =
		thread->has_crashed
			? NULL
			: activities_mark(snapshot->activities, thread->sample.thread, stack,
					  thread->sample.state >= THREAD_SLEEPING);
	if (marked) {
		stack_unref(stack);
		stack = marked;
	}
	thread->sample.stack = NULL;
	thread->end = stack->end;
	thread->gil = stack->gil;
	thread->missing_frames_of = NULL;
	g_ptr_array_set_size(thread->frames, 0);
	memset(thread->gaps, 0, sizeof(thread->gaps));
	uint32_t entry = 0;
	while (entry < stack->depth && stack->frames[entry].kind != FRAME_INTERPRETED)
		entry++;

	struct frame_gap *gap = thread->gaps;
	for (uint32_t level = 0; level < stack->depth; level++) {
		bool is_near_entry = level + CALLEES_KEPT >= entry && level < entry + CALLERS_KEPT;
		if (level < INNER_FRAMES_KEPT || level + OUTER_FRAMES_KEPT >= stack->depth ||
		    is_near_entry) {
			keep_frame(snapshot, thread, stack, level);
			continue;
		}
		gap += gap->count && gap->next != thread->frames->len;
		*gap = (struct frame_gap){ thread->frames->len, gap->count + 1 };
	}
	stack_unref(stack);
	named_frames_name(snapshot->frames, 0);
}

void snapshot_unwind(struct snapshot *snapshot, struct snapshot_thread *thread)
{
	struct buffered_memory buffer;
	struct thread_capture capture = {
		.process = snapshot->process,
		.time = CAPTURED_NOW,
		.registers = &thread->sample.registers,
		.memory = buffered_memory_open(&buffer, snapshot->process->memory),
		/* A breakpoint leaves the instruction pointer behind itself, as a call does. */
		.starts_at_caller =
			thread->signal.number == SIGTRAP && thread->signal.code == SI_KERNEL,
		.has_crashed = thread->has_crashed,
		.tid = thread->sample.thread->tid,
		.is_still = true,
	};
	/* One that was stopped just as it woke is in no call, and still has the argument. */
	if (!thread->has_crashed)
		capture.call = &thread->sample.registers;
	keep_stack(snapshot, thread, stack_build(&snapshot->capture->stacks, &capture));
}

void snapshot_take_sample(struct snapshot *snapshot, struct snapshot_thread *thread,
			  const struct sample *sample)
{
	thread->sample = *sample;
	thread->sample.labels = NULL;
	thread->sample.wait_object = NULL;
	if (sample->state == THREAD_RUNNABLE)
		thread->sample.state = THREAD_RUNNING;
	/* A report has the kernel's frames apart, and by name alone. */
	const struct stack *whole = sample->stack;
	uint32_t first = 0;
	while (first < whole->depth && whole->frames[first].kind == FRAME_KERNEL)
		first++;
	struct stack *own = stack_hold_functions(
		stack_new(whole->frames + first, whole->depth - first, whole->end));
	own->gil = whole->gil;
	keep_stack(snapshot, thread, own);
}

/* Each line reads "[<0>] function+0x1a/0x40". Only root may read them. */
static GStrv read_kernel_frames(const struct thread *thread)
{
	g_autofree char *text =
		procfs_read(NULL, "%d/task/%d/stack", thread->process->pid, thread->tid);
	if (!text)
		return NULL;
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *name = strchr(line, ' ');
		if (name) {
			*strchrnul(name, '+') = '\0';
			g_strv_builder_add(names, name + 1);
		}
	}
	return g_strv_builder_end(names);
}

bool snapshot_read_blocked(struct snapshot *snapshot, struct snapshot_thread *thread)
{
	struct thread_schedule before = { 0 }, after = { 0 };
	read_state(thread, &before);
	struct sample sample = thread->sample;
	if (sample.state == THREAD_RUNNING || still_thread_read_blocked(&sample) != BLOCKED_READ)
		return false;
	g_auto(GStrv) kernel_frames = read_kernel_frames(sample.thread);
	still_thread_unwind(snapshot->capture, &sample);
	read_schedule(sample.thread, &after);
	if (memcmp(&before, &after, sizeof(before)) != 0) {
		stack_unref(sample.stack);
		return false;
	}
	thread->sample = sample;
	thread->schedule = before;
	thread->kernel_frames = g_steal_pointer(&kernel_frames);
	keep_stack(snapshot, thread, sample.stack);
	return true;
}

bool snapshot_learn_managed_code(struct snapshot *snapshot, int agent_memory)
{
	int fd = agent_memory >= 0 ? finder_reopen(agent_memory) : -1;
	if (fd < 0 && finder_open(snapshot->pid, &fd) != AGENT_FOUND)
		return false;
	return kept_code_load(snapshot->capture, snapshot->process, fd);
}

void snapshot_name(struct snapshot *snapshot, int64_t timeout_us)
{
	snapshot->is_named = true;
	lock_owners_read(snapshot);
	if (!named_frames_name(snapshot->frames, timeout_us))
		snapshot_note(snapshot, "finding names took too long, so some frames have none.\n"
					"Put the debug files on this machine.");
	lock_owners_confirm(snapshot);
}
