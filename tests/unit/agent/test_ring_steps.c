/* A real writer is held, killed or interrupted at each machine instruction of a write. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/machine.h"
#include "tests/unit/agent/tap.h"

#define FLAT_PER_CHUNK ((ABI_UNIT_SIZE - sizeof(struct abi_chunk)) / 32)

/* The write under test follows this many flat ones, and so fits its chunk or needs a new one. */
static const struct scene {
	uint64_t earlier;
	enum numbered_form form;
} scenes[] = { { 3, FLAT }, { FLAT_PER_CHUNK, FLAT }, { 3, WITH_TEXT }, { 3, WITH_STACK } };

static uint64_t handled;

static void raise_in_handler(int signal)
{
	raise_numbered(1, handled++, FLAT);
}

static void leave(int signal)
{
	_exit(0);
}

/* The child goes on with the write, as far as the next mark. */
static void fork_in_handler(int number)
{
	int status;
	if (fork() == 0)
		signal(SIGTRAP, leave);
	else if (wait(&status) < 0 || status != 0)
		_exit(1);
}

static void mark(void)
{
	__asm__ volatile("int3");
}

static void write_under_test(const struct scene *scene)
{
	/* As raise_numbered() spells number 3. */
	static const char text[] = "0000000000000030aa66d2c7ddf743f1";
	uint64_t value = scene->earlier * WRITER_LIMIT;
	mark();
	if (scene->form == FLAT)
		PROFD_RAISE(gc_allocation, value, value * UINT64_C(0x9e3779b97f4a7c15) + 1, ~value);
	else if (scene->form == WITH_TEXT)
		PROFD_RAISE(iomap_report, text, text + 3, NULL);
	else
		PROFD_RAISE(failfast, text);
	mark();
}

static void play(void *data)
{
	const struct scene *scene = data;
	signal(SIGUSR1, raise_in_handler);
	signal(SIGUSR2, fork_in_handler);
	ptrace(PTRACE_TRACEME, 0, NULL, NULL);
	mark();
	for (uint64_t i = 0; i < scene->earlier; i++)
		raise_numbered(0, i, FLAT);
	write_under_test(scene);
	raise_numbered(0, scene->earlier + 1, FLAT);
	raise_in_handler(0);
}

/* Returns whether the writer stopped at a mark. */
static bool resume(pid_t pid, enum __ptrace_request how, int signal)
{
	int status;
	siginfo_t cause = { 0 };
	ptrace(how, pid, NULL, GINT_TO_POINTER(signal));
	if (waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP)
		ck_abort_msg("the writer's status is %#x", status);
	ptrace(PTRACE_GETSIGINFO, pid, NULL, &cause);
	return cause.si_code == SI_KERNEL;
}

/* Returns a writer that stands just before the write under test. */
static pid_t begin(struct tap *tap, const struct scene *scene)
{
	pid_t pid = start_child(play, (void *)scene);
	waitpid(pid, NULL, 0);
	tap_attach(tap, pid);
	resume(pid, PTRACE_CONT, 0);
	return pid;
}

static void finish(pid_t pid)
{
	int status, signal = 0;
	do {
		ptrace(PTRACE_CONT, pid, NULL, GINT_TO_POINTER(signal));
		waitpid(pid, &status, 0);
		signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
	} while (WIFSTOPPED(status));
	ck_assert_int_eq(status, 0);
}

#define IP_OFFSET offsetof(struct user_regs_struct, rip)

static long ip_of(pid_t pid)
{
	return ptrace(PTRACE_PEEKUSER, pid, IP_OFFSET, NULL);
}

/* The address of each step of the write. Every writer is a fork of this process. */
static GArray *trace_write(const struct scene *scene)
{
	GArray *path = g_array_new(false, false, sizeof(long));
	g_autoptr(tap) tap = tap_new(NUMBERED_EVENTS);
	pid_t pid = begin(tap, scene);
	do
		g_array_append_val(path, (long){ ip_of(pid) });
	while (!resume(pid, PTRACE_SINGLESTEP, 0));
	kill_child(pid);
	return path;
}

static bool is_first_visit(const long *path, unsigned step)
{
	for (unsigned i = 0; i < step; i++)
		if (path[i] == path[step])
			return false;
	return true;
}

static bool run_to(pid_t pid, long address)
{
	long code = ptrace(PTRACE_PEEKTEXT, pid, address, NULL);
	ptrace(PTRACE_POKETEXT, pid, address, (code & ~0xffL) | breakpoint_byte(0));
	resume(pid, PTRACE_CONT, 0);
	ptrace(PTRACE_POKETEXT, pid, address, code);
	return ip_of(pid) == address + 1 && ptrace(PTRACE_POKEUSER, pid, IP_OFFSET, address) == 0;
}

/* Returns a writer that stands at @step, and its tap. Single steps are slow, so a breakpoint takes
 * it most of the way. */
static pid_t begin_at(struct tap **tap, const struct scene *scene, const GArray *steps,
		      unsigned step)
{
	const long *path = (const long *)steps->data;
	unsigned reached = step;
	while (!is_first_visit(path, reached))
		reached--;
	pid_t pid = begin(*tap = tap_new(NUMBERED_EVENTS), scene);
	/* A writer at full speed counts as busy, and so leaves out a part of the path. */
	if (!run_to(pid, path[reached])) {
		kill_child(pid);
		tap_free(*tap);
		pid = begin(*tap = tap_new(NUMBERED_EVENTS), scene);
		reached = 0;
	}
	while (reached++ < step && !resume(pid, PTRACE_SINGLESTEP, 0))
		;
	return pid;
}

START_TEST(a_writer_stopped_at_each_step_shows_only_whole_records)
{
	const struct scene *scene = &scenes[_i];
	g_autoptr(tap) tap = tap_new(NUMBERED_EVENTS);
	pid_t pid = begin(tap, scene);
	unsigned steps = 0, published_at = 0;
	while (!resume(pid, PTRACE_SINGLESTEP, 0)) {
		steps++;
		tap_drain(tap);
		ck_assert_uint_ge(tap->delivered, scene->earlier);
		if (tap->delivered == scene->earlier)
			published_at = steps + 1;
	}
	ck_assert_uint_gt(published_at, 20);
	ck_assert_uint_le(published_at, steps);
	finish(pid);
	tap_drain(tap);
	ck_assert_uint_eq(tap->delivered, scene->earlier + 3);
	ck_assert_uint_eq(tap->lost + tap->gaps, 0);
}
END_TEST

/* Stepping from the start for each step would take the square of their number. So the writer goes
 * on, and at each step a reader that has seen nothing gets a copy of the memory as it stands: all
 * that a kill would leave. Other writers are really killed too: at each step of the fast path. */
static uint64_t delivered_from_copy(struct tap *source)
{
	g_autoptr(tap) tap = tap_new(NUMBERED_EVENTS);
	struct ring_memory memory = source->listener->memory;
	static struct abi_control copy;
	memcpy(&copy.listeners[0], &memory.control->listeners[0], sizeof(copy.listeners[0]));
	memory.control = &copy;
	tap->catalogue = memory.catalogue;
	struct ring_reader *reader = ring_reader_new(&memory, &tap->listening->settings, true, 1,
						     &source->listening->clock, &tap->handler);
	ring_reader_drain(reader);
	ring_reader_free(reader);
	ck_assert_uint_eq(tap->lost + tap->gaps, 0);
	return tap->delivered;
}

static uint64_t delivered_after_kill(const struct scene *scene, unsigned steps)
{
	g_autoptr(tap) tap = tap_new(NUMBERED_EVENTS);
	pid_t pid = begin(tap, scene);
	while (steps-- && !resume(pid, PTRACE_SINGLESTEP, 0))
		;
	kill_child(pid);
	tap_drain(tap);
	ck_assert_uint_eq(tap->lost + tap->gaps, 0);
	return tap->delivered;
}

START_TEST(a_writer_killed_at_each_step_leaves_what_it_published)
{
	const struct scene *scene = &scenes[_i];
	g_autoptr(tap) tap = tap_new(NUMBERED_EVENTS);
	pid_t pid = begin(tap, scene);
	uint64_t delivered = scene->earlier;
	for (unsigned steps = 1; !resume(pid, PTRACE_SINGLESTEP, 0); steps++) {
		uint64_t now = delivered_from_copy(tap);
		ck_assert_uint_ge(now, delivered);
		delivered = now;
		if (_i == 0 || steps % 64 == 0)
			ck_assert_uint_le(delivered_after_kill(scene, steps) - scene->earlier, 1);
	}
	ck_assert_uint_eq(delivered, scene->earlier + 1);
	kill_child(pid);
	ck_assert_uint_eq(delivered_after_kill(scene, UINT_MAX), scene->earlier + 1);
}
END_TEST

START_TEST(a_handler_may_raise_at_each_step)
{
	const struct scene *scene = &scenes[_i];
	g_autoptr(GArray) path = trace_write(scene);
	for (unsigned step = 0; step < path->len; step++) {
		g_autoptr(tap) tap = NULL;
		pid_t pid = begin_at(&tap, scene, path, step);
		kill(pid, SIGUSR1);
		finish(pid);
		tap_drain(tap);
		ck_assert_uint_eq(tap->delivered, scene->earlier + 4);
		ck_assert_uint_eq(tap->lost + tap->gaps, 0);
	}
}
END_TEST

START_TEST(a_handler_may_fork_at_each_step)
{
	const struct scene *scene = &scenes[_i];
	g_autoptr(GArray) path = trace_write(scene);
	for (unsigned step = 0; step < path->len; step++) {
		g_autoptr(tap) tap = NULL;
		pid_t pid = begin_at(&tap, scene, path, step);
		/* Once the record is published, the agent's memory is not touched again. */
		tap_drain(tap);
		if (tap->delivered > scene->earlier) {
			kill_child(pid);
			break;
		}
		kill(pid, SIGUSR2);
		finish(pid);
		tap_drain(tap);
		ck_assert_uint_eq(tap->delivered, scene->earlier + 3);
		ck_assert_uint_eq(tap->lost + tap->gaps, 0);
	}
}
END_TEST

/* The writer wakes in the middle of a record for a recording that has long been replaced. */
START_TEST(a_stopped_writer_cannot_harm_the_next_recording)
{
	const struct scene *scene = &scenes[_i];
	bool is_past_the_write = false;
	for (unsigned steps = 0; !is_past_the_write; steps += _i ? 29 : 3) {
		g_autoptr(tap) tap = tap_new(NUMBERED_EVENTS);
		pid_t pid = begin(tap, scene);
		for (unsigned i = 0; i < steps && !is_past_the_write; i++)
			is_past_the_write = resume(pid, PTRACE_SINGLESTEP, 0);
		tap_detach(tap);
		tap_attach(tap, pid);
		finish(pid);
		tap_drain(tap);
		ck_assert_uint_le(tap->delivered - 2, 1);
		ck_assert_uint_eq(tap->next[0], scene->earlier + 2);
		ck_assert_uint_eq(tap->lost, 0);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	int count = G_N_ELEMENTS(scenes);
	tcase_add_loop_test(tests, a_writer_stopped_at_each_step_shows_only_whole_records, 0,
			    count);
	tcase_add_loop_test(tests, a_writer_killed_at_each_step_leaves_what_it_published, 0, count);
	tcase_add_loop_test(tests, a_handler_may_raise_at_each_step, 0, 2);
	tcase_add_loop_test(tests, a_handler_may_fork_at_each_step, 2, 3);
	tcase_add_loop_test(tests, a_stopped_writer_cannot_harm_the_next_recording, 0, 2);
}
