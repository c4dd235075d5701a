/* Keeps a copy of each filter that the program installs, and counts those that it cannot see. */
#include "agent/core/sandbox.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "agent/arch/system.h"
#include "agent/core/agent.h"
#include "agent/core/own_sandbox.h"
#include "agent/core/seccomp.h"
#include "agent/core/text.h"

#define STATUS_PATH "/proc/thread-self/status"
#define FILTER_LIMIT 64
#define CODE_LIMIT (2 * BPF_MAXINSNS)

/* All that the agent and its wrappers call, but for starting a reporter. */
static const short needed_calls[] = {
	SYS_clock_gettime, SYS_close,	     SYS_connect,	 SYSTEM_ACCESS,
	SYS_fcntl,	   SYS_fstat,	     SYS_ftruncate,	 SYS_futex,
	SYS_getpid,	   SYS_getsockopt,   SYS_gettid,	 SYS_madvise,
	SYS_memfd_create,  SYS_mmap,	     SYS_mprotect,	 SYS_mremap,
	SYS_munmap,	   SYS_nanosleep,    SYS_newfstatat,	 SYS_openat,
	SYS_prctl,	   SYS_pread64,	     SYS_prlimit64,	 SYS_process_vm_readv,
	SYS_read,	   SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn,
	SYS_sendmsg,	   SYS_sigaltstack,  SYS_socket,	 SYS_rt_tgsigqueueinfo,
	SYS_getdents64,	   SYS_statx,	     SYS_pselect6,
};

static struct filter {
	const struct sock_filter *code;
	/* Stored last. 0 again if the kernel refuses it. */
	_Atomic unsigned length;
} filters[FILTER_LIMIT];
static struct sock_filter all_code[CODE_LIMIT];
static _Atomic unsigned filter_count, code_used;

/* Those that the program began with, and those that the wrappers saw. */
static unsigned inherited_count;
static _Atomic unsigned seen_count;
/* Filters that may forbid anything: strict mode, unseen ones, and those that found no room. */
static _Atomic unsigned opaque_count;
static _Atomic bool is_expected, has_no_wrappers;

bool sandbox_allows(long number, const long arguments[6])
{
	if (has_no_wrappers &&
	    !(number == SYS_rt_sigprocmask && arguments && arguments[0] == SIG_SETMASK))
		return false;
	if (opaque_count || (agent.control && agent.control->header.sandbox_is_unknown) ||
	    own_sandbox_may_bind())
		return false;
	for (unsigned i = 0; i < filter_count && i < FILTER_LIMIT; i++) {
		unsigned length = filters[i].length;
		if (length && !seccomp_allows(filters[i].code, length, number, arguments))
			return false;
	}
	return true;
}

/* Kernels before 5.9 give the mode alone. */
static void take_status_line(void *count, const char *line)
{
	const char *value;
	if ((value = text_after(line, "Seccomp:")))
		*(unsigned *)count = text_take_number(&value, 10) != 0;
	else if ((value = text_after(line, "Seccomp_filters:")))
		*(unsigned *)count = text_take_number(&value, 10);
}

static unsigned count_filters(const char *status_path)
{
	unsigned count = 0;
	system_read_lines(status_path, take_status_line, &count);
	return count;
}

bool sandbox_start(void)
{
	const char *trusted = secure_getenv(ABI_TRUSTED_FILTERS_VARIABLE);
	/* Under a recording, the library comes only from programs whose filters it has judged. */
	if (!system_read_lines(STATUS_PATH, take_status_line, &inherited_count))
		return trusted || secure_getenv(ABI_ENVIRONMENT);
	/* What a container's first process has too was written for all kinds of programs. A
	 * recording has said what its own container has, so any more are the program's. */
	return inherited_count <= (trusted ? text_take_number(&trusted, 10) : 0) ||
	       (!secure_getenv(ABI_ENVIRONMENT) &&
		inherited_count <= count_filters("/proc/1/status"));
}

void sandbox_close(void)
{
	opaque_count++;
}

void sandbox_set_unwrapped(bool is_unwrapped)
{
	has_no_wrappers = is_unwrapped;
}

bool sandbox_is_unwrapped(void)
{
	return has_no_wrappers;
}

bool sandbox_allows_start(void)
{
	return sandbox_allows(SYS_memfd_create, NULL) && sandbox_allows(SYS_close, NULL) &&
	       sandbox_allows(SYS_getpid, NULL) && sandbox_allows(SYS_gettid, NULL) &&
	       sandbox_allows(SYS_munmap, NULL);
}

bool sandbox_allows_program(void)
{
	return sandbox_allows(SYS_clone, (const long[6]){ CLONE_VM | CLONE_VFORK }) &&
	       sandbox_allows(SYS_execve, NULL) && sandbox_allows(SYS_wait4, NULL);
}

void profd_sandbox_expect(void)
{
	/* A child that was made without fork's handlers sets itself up while it may. */
	agent_ready();
	is_expected = true;
}

bool profd_sandbox_may_be_unseen(void)
{
	return has_no_wrappers || (is_expected && !seen_count) || own_sandbox_may_bind();
}

void sandbox_follow_fork(void)
{
	if (count_filters(STATUS_PATH) > inherited_count + seen_count)
		sandbox_close();
}

void sandbox_publish(void)
{
	if (agent.control && atomic_load(agent.is_own))
		agent.control->header.known_filters = 1 + inherited_count + seen_count;
}

static bool is_same(const struct filter *kept, const struct sock_fprog *filter)
{
	if (kept->length != filter->len)
		return false;
	for (size_t i = 0; i < filter->len * sizeof(*filter->filter); i++)
		if (((const char *)kept->code)[i] != ((const char *)filter->filter)[i])
			return false;
	return true;
}

/* A pool of threads may install one filter once for each. */
static bool is_kept(const struct sock_fprog *filter)
{
	for (unsigned i = 0; i < filter_count && i < FILTER_LIMIT; i++)
		if (is_same(&filters[i], filter))
			return true;
	return false;
}

/* NULL where there is no room. */
static struct filter *keep(const struct sock_fprog *filter)
{
	unsigned index = filter_count++, start = atomic_fetch_add(&code_used, filter->len);
	if (index >= FILTER_LIMIT || start + filter->len > CODE_LIMIT)
		return NULL;
	filters[index].code =
		memcpy(all_code + start, filter->filter, filter->len * sizeof(*all_code));
	filters[index].length = filter->len;
	return &filters[index];
}

long sandbox_install(const struct sock_fprog *filter, long number, const long arguments[6])
{
	/* It can bind other threads the moment that it is installed, so it is kept before. */
	bool is_new = !filter || !is_kept(filter);
	struct filter *kept = filter && is_new ? keep(filter) : NULL;
	opaque_count += is_new && !kept;
	seen_count++;
	sandbox_publish();
	system_settle();
	long result = system_enter_kernel(number, arguments);
	if (result < 0) {
		opaque_count -= is_new && !kept;
		seen_count--;
		sandbox_publish();
	}
	if (result < 0 && kept)
		kept->length = 0;
	return result;
}

int profd_sandbox_for_exec(void)
{
	for (size_t i = 0; i < sizeof(needed_calls) / sizeof(*needed_calls); i++)
		if (!sandbox_allows(needed_calls[i], NULL))
			return -1;
	if (agent.has_no_clock)
		return -1;
	return seen_count ? (int)(inherited_count + seen_count) : 0;
}
