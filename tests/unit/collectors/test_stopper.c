/* A thread that is asked to stop while it cannot. */
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectors/ptrace/stopper.h"
#include "tests/unit/suite.h"

#define OWN_STATUS 7

/* A parent of this kind cannot be interrupted until its child is gone. */
static void wait_deafly(int gate[2])
{
	close(gate[1]);
	if (syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0) == 0)
		_exit((int)read(gate[0], &(char){ 0 }, 1));
	_exit(OWN_STATUS);
}

static void await_state(pid_t pid, char state)
{
	for (struct task_status status; !procfs_status(pid, pid, &status) || status.state != state;)
		g_usleep(1000);
}

START_TEST(thread_that_stops_after_the_end_is_released)
{
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	int gate[2];
	ck_assert_int_eq(pipe(gate), 0);
	pid_t child = fork();
	if (!child)
		wait_deafly(gate);
	g_autoptr(GArray) grandchildren = g_array_new(FALSE, FALSE, sizeof(pid_t));
	while (!grandchildren->len)
		procfs_list_children(child, child, grandchildren);

	struct process *process = process_new(NULL, child, 0);
	struct thread *thread = thread_new(process, child, "deaf");
	struct stopper *stopper = stopper_new(child, NULL, NULL);
	ck_assert_int_eq(stopper_stop(stopper, thread, 0), 0);
	stopper_free(stopper);
	thread_unref(thread);
	process_unref(process);

	close(gate[1]);
	await_state(child, 't');
	stopper_release_latecomers(child);
	await_state(child, 'Z');
	stopper_release_latecomers(child);
	int status;
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(WEXITSTATUS(status), OWN_STATUS);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, thread_that_stops_after_the_end_is_released);
}
