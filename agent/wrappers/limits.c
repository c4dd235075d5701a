/* Stands in front of the calls by which a program confines itself: seccomp, mlockall() and a
 * limit on its address space. */
#include "agent/wrappers/limits.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agent/arch/system.h"
#include "agent/core/footprint.h"
#include "agent/core/sandbox.h"
#include "agent/setup/setup.h"
#include "agent/wrappers/guards.h"
#include "agent/wrappers/mapping_calls.h"
#include "agent/wrappers/next.h"
#include "agent/wrappers/signals.h"
#include "agent/wrappers/threads.h"

/* libc's two take any number of words, and pass on as many as the kernel could want. */
typedef long system_call_function(long number, long a, long b, long c, long d, long e, long f);
typedef int prctl_function(int option, long a, long b, long c, long d);

static long as_libc_returns(long result)
{
	if (result >= 0)
		return result;
	errno = (int)-result;
	return -1;
}

/* Libraries probe for seccomp with arguments that the kernel must refuse. */
static bool is_filter(long address)
{
	const struct sock_fprog *filter = (const struct sock_fprog *)address;
	return (unsigned long)address >= system_page_size() && filter->filter && filter->len &&
	       filter->len <= BPF_MAXINSNS;
}

static __attribute__((noinline)) long enter_sandbox(bool is_strict, long number, long a, long b,
						    long c)
{
	const struct sock_fprog *filter = is_strict ? NULL : (const struct sock_fprog *)c;
	if (limits_before_confinement)
		limits_before_confinement();
	return as_libc_returns(profd_sandbox_enter(filter, number, (const long[6]){ a, b, c }));
}

static __attribute__((noinline)) int rename_thread(long name)
{
	int result = ((prctl_function *)NEXT_NAMED("prctl"))(PR_SET_NAME, name, 0, 0, 0);
	if (result == 0)
		threads_on_rename((const char *)name);
	return result;
}

PROFD_API prctl_function control_process __asm__("prctl");
int control_process(int option, long a, long b, long c, long d)
{
	prctl_function *next = NEXT_NAMED("prctl");
	if (option == PR_SET_SECCOMP &&
	    (a == SECCOMP_MODE_STRICT || (a == SECCOMP_MODE_FILTER && is_filter(b))))
		return (int)enter_sandbox(a == SECCOMP_MODE_STRICT, SYS_prctl, option, a, b);
	if (option == PR_SET_NO_NEW_PRIVS && limits_before_confinement)
		limits_before_confinement();
	if (option == PR_SET_NO_NEW_PRIVS)
		profd_sandbox_expect();
	if (option == PR_SET_TSC && (int)a == PR_TSC_SIGSEGV)
		profd_sandbox_forbid_clock();
	if (option == PR_SET_NAME && threads_on_rename && !next_is_sanitized)
		return rename_thread(a);
	return next(option, a, b, c, d);
}

PROFD_API int mlockall(int flags)
{
	__typeof__(&mlockall) next = NEXT(mlockall);
	return next_is_sanitized ? next(flags) : (int)as_libc_returns(profd_lock_all(flags));
}

static int after_limit(int resource, const void *limit, int result)
{
	if (resource == RLIMIT_AS && limit)
		profd_footprint_read_limit();
	return result;
}

#define SET_LIMIT(name)                                                            \
	PROFD_API int wrap_##name(int resource, const void *limit) __asm__(#name); \
	int wrap_##name(int resource, const void *limit)                           \
	{                                                                          \
		__typeof__(&wrap_##name) next = NEXT_NAMED(#name);                 \
		return after_limit(resource, limit, next(resource, limit));        \
	}

#define SWAP_LIMIT(name)                                                                  \
	PROFD_API int wrap_##name(pid_t pid, int resource, const void *limit,             \
				  void *earlier) __asm__(#name);                          \
	int wrap_##name(pid_t pid, int resource, const void *limit, void *earlier)        \
	{                                                                                 \
		__typeof__(&wrap_##name) next = NEXT_NAMED(#name);                        \
		return after_limit(resource, limit, next(pid, resource, limit, earlier)); \
	}

SET_LIMIT(setrlimit)
SET_LIMIT(setrlimit64)
SWAP_LIMIT(prlimit)
SWAP_LIMIT(prlimit64)

/* With an argument on the stack, clang makes no tail call unless it is told to. */
#if __has_attribute(musttail)
#define TAIL_CALL __attribute__((musttail))
#else
#define TAIL_CALL
#endif

/* It must end in a tail call, for a clone() through it returns twice, or on another stack. */
PROFD_API system_call_function any_system_call __asm__("syscall");
long any_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	if (number == SYS_seccomp && (int)a == SECCOMP_SET_MODE_FILTER && is_filter(c))
		return enter_sandbox(false, number, a, b, c);
	if (number == SYS_seccomp && (int)a == SECCOMP_SET_MODE_STRICT && !(int)b && !c)
		return enter_sandbox(true, number, a, b, c);
	if (number == SYS_prctl &&
	    ((int)a == PR_SET_SECCOMP || (int)a == PR_SET_TSC || (int)a == PR_SET_NO_NEW_PRIVS))
		return control_process((int)a, b, c, d, e);
	if (number == SYS_rt_sigaction && profd_crash_is_armed())
		return signals_swap_kernel_action((int)a, (void *)b, (void *)c, d);
	if (number == SYS_mlockall)
		return as_libc_returns(profd_lock_all((int)a));
	guards_before_call(number, a, b, c, d);
	system_call_function *next = NEXT_NAMED("syscall");
	if (system_call_changes_mappings(number) && CALLER_IS_FOLLOWED())
		return mappings_call_by_number(next, number, a, b, c, d, e, f);
	TAIL_CALL return next(number, a, b, c, d, e, f);
}
