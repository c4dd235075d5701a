/* Starts the reporter as vfork() would: with no copy of the memory, and none of fork's handlers. */
#include "agent/crash/runner.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/core/agent.h"
#include "agent/core/descriptor.h"
#include "agent/core/footprint.h"
#include "agent/core/sandbox.h"
#include "agent/core/text.h"
#include "agent/crash/spare_stack.h"

#define PROGRAM_VARIABLE "PROFD_PROGRAM"
#define PROGRAM_PATHS 2

/* Read-only once it is filled, out of the reach of the bug that is to be reported. */
static const struct plan {
	char programs[PROGRAM_PATHS][PATH_MAX];
	char folder[PATH_MAX];
	void *stack;
	/* Ends with NULL, and the texts follow. */
	char *environment[];
} * plan;

/* Beside the agent, wherever their common prefix has been moved; or in the build tree. */
static void find_programs(struct plan *draft)
{
	const char *given = secure_getenv(PROGRAM_VARIABLE);
	Dl_info library;
	char folder[PATH_MAX];
	if (given && *given) {
		snprintf(draft->programs[0], PATH_MAX, "%s", given);
	} else if (dladdr(runner_prepare, &library) && realpath(library.dli_fname, folder)) {
		int length = (int)(strrchr(folder, '/') - folder);
		snprintf(draft->programs[0], PATH_MAX, "%.*s/" PROFD_PROGRAM_FROM_LIBDIR, length,
			 folder);
		snprintf(draft->programs[1], PATH_MAX, "%.*s/../daemon/profd", length, folder);
	}
}

static bool is_for_program_alone(const char *entry)
{
	static const char *const names[] = { "LD_PRELOAD=", "LD_LIBRARY_PATH=",
					     ABI_ENVIRONMENT "=" };
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		if (text_after(entry, names[i]))
			return true;
	return false;
}

void runner_prepare(void)
{
	size_t count = 0, size = sizeof(*plan) + sizeof(char *);
	for (; environ[count]; count++)
		size += sizeof(char *) + strlen(environ[count]) + 1;
	struct plan *draft = profd_footprint_allocate(size);
	if (!draft || !(draft->stack = spare_stack_new()))
		return;
	char *text = (char *)&draft->environment[count + 1];
	for (size_t i = 0, kept = 0; i < count; i++) {
		if (is_for_program_alone(environ[i]))
			continue;
		draft->environment[kept++] = text;
		text = stpcpy(text, environ[i]) + 1;
	}
	find_programs(draft);
	if (!getcwd(draft->folder, sizeof(draft->folder)))
		draft->folder[0] = '\0';
	system_call(SYS_mprotect, draft, size, PROT_READ);
	plan = draft;
}

/* The limit that the program has run into may be why it crashed. */
static void lift_limit(int resource)
{
	struct rlimit limit;
	getrlimit(resource, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

/* The process may have no free descriptor; its child has one once it has closed its input. */
static bool pass_descriptors(void)
{
	lift_limit(RLIMIT_NOFILE);
	system_call(SYS_close, STDIN_FILENO);
	int memory = descriptor_open_memory();
	bool is_passed = memory >= 0 && dup2(memory, ABI_CRASH_DESCRIPTOR) >= 0 &&
			 system_call(SYS_fcntl, ABI_CRASH_DESCRIPTOR, F_SETFD, 0) == 0;
	closefrom(ABI_CRASH_DESCRIPTOR + is_passed);
	system_call(SYS_close, STDIN_FILENO);
	system_call(SYS_close, STDOUT_FILENO);
	return is_passed;
}

static int run_reporter(void *unused)
{
	static const char complaint[] =
		"profd: cannot run profd for a crash report.\n"
		"       Install all of profd, or give its path in " PROGRAM_VARIABLE ".\n";
	char pid[NUMBER_ROOM], address[NUMBER_ROOM];
	text_put_number(pid, getppid(), 10);
	text_put_number(address, (uintptr_t)&agent.control->crash, 10);
	char *words[] = {
		"profd",
		ABI_CRASH_COMMAND,
		"--from-agent",
		pid,
		pass_descriptors() ? NULL : address,
		NULL,
	};
	lift_limit(RLIMIT_AS);
	lift_limit(RLIMIT_DATA);
	lift_limit(RLIMIT_CPU);
	lift_limit(RLIMIT_FSIZE);
	setsid();
	system_call(SYS_chdir, plan->folder);
	for (unsigned i = 0; i < PROGRAM_PATHS; i++)
		system_call(SYS_execve, plan->programs[i], words, plan->environment);
	system_call(SYS_write, STDERR_FILENO, complaint, sizeof(complaint) - 1);
	return EXIT_FAILURE;
}

pid_t runner_start(void)
{
	/* The reporter would be as confined as the program. */
	if (!plan || !sandbox_allows_program())
		return -1;
	/* For Yama: naming the process itself admits its children. */
	system_call(SYS_prctl, PR_SET_PTRACER, getpid(), 0, 0, 0);
	return clone(run_reporter, spare_stack_top(plan->stack), CLONE_VM | CLONE_VFORK, NULL);
}

bool runner_is_alive(pid_t reporter)
{
	return system_call(SYS_wait4, reporter, NULL, WNOHANG | __WALL, NULL) == 0;
}
