/* procfs and process_vm_readv(), neither of which the thread notices. */
#include "collectors/wall/still_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "collectors/wall/system_calls.h"

void still_thread_unwind(struct capture *capture, struct sample *sample)
{
	struct process *process = sample->thread->process;
	struct buffered_memory buffer;
	struct thread_capture thread = { .process = process,
					 .time = CAPTURED_NOW,
					 .registers = &sample->registers,
					 .memory = buffered_memory_open(&buffer, process->memory),
					 .tid = sample->thread->tid,
					 .is_still = true };
	if (sample->system_call)
		thread.call = &sample->registers;
	sample->stack = capture_build_stack(capture, &thread);
}

enum blocked_reading still_thread_read_blocked(struct sample *sample)
{
	const struct thread *thread = sample->thread;
	g_autofree char *text =
		procfs_read(NULL, "%d/task/%d/syscall", thread->process->pid, thread->tid);
	if (!text)
		return errno == EPERM || errno == EACCES ? BLOCKED_REFUSED : BLOCKED_IS_GONE;
	if (g_str_has_prefix(text, "running"))
		return BLOCKED_IS_RUNNING;

	/* The call's number, its six arguments unless that is -1, then sp and ip. */
	char *at;
	int64_t number = strtoll(text, &at, 10);
	for (int i = 0; number >= 0 && i < SYSTEM_CALL_ARGUMENTS; i++)
		register_set(&sample->registers, system_call_registers[i], strtoull(at, &at, 16));
	register_set(&sample->registers, REGISTER_SP, strtoull(at, &at, 16));
	register_set(&sample->registers, REGISTER_IP, strtoull(at, &at, 16));
	if (sample->registers.values[REGISTER_IP])
		sample->system_call = system_call_name(number);
	return BLOCKED_READ;
}

enum thread_state thread_state_of(char letter)
{
	switch (letter) {
	case 'R':
		return THREAD_RUNNING;
	case 'D':
		return THREAD_UNINTERRUPTIBLE;
	case 'T':
	case 't':
		return THREAD_STOPPED;
	default:
		return THREAD_SLEEPING;
	}
}

int thread_schedule_open(const struct thread *thread)
{
	char path[64];
	g_snprintf(path, sizeof(path), "/proc/%d/task/%d/schedstat", thread->process->pid,
		   thread->tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

bool thread_schedule_read(int descriptor, struct thread_schedule *schedule)
{
	char text[80], *at = text;
	ssize_t size = pread(descriptor, text, sizeof(text) - 1, 0);
	if (size <= 0)
		return false;
	text[size] = '\0';
	schedule->clocks.run = strtoull(at, &at, 10);
	schedule->clocks.wait = strtoull(at, &at, 10);
	schedule->time_slices = strtoull(at, &at, 10);
	return true;
}
