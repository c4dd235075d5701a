/* A limit on memory, and a seccomp filter that lists what is allowed. */
#include "daemon/service/worker/reader_sandbox.h"

#include <elf.h>
#include <errno.h>
#include <glib.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/machine.h"
#include "stacks/target/procfs.h"

/* On top of what it starts with, which under a sanitizer is terabytes. */
#define MOST_ADDED_BYTES (256u << 20)
#define OWN_AUDIT_ARCH (ELF_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE)

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW(name)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

void reader_sandbox_limit_memory(void)
{
	int64_t kibibytes = procfs_status_number(getpid(), "VmData", 10);
	rlim_t most = ((rlim_t)MAX(kibibytes, 0) << 10) + MOST_ADDED_BYTES;
	/* That fails only under a lower limit. */
	setrlimit(RLIMIT_DATA, &(struct rlimit){ most, most });
}

bool reader_sandbox_enter(void)
{
	static struct sock_filter code[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_AUDIT_ARCH, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		ALLOW(pread64),
		ALLOW(recvfrom),
		ALLOW(sendto),
		ALLOW(timer_settime),
		ALLOW(clock_gettime),
		ALLOW(getrandom),
		ALLOW(fstat),
		ALLOW(newfstatat),
		ALLOW(close),
		ALLOW(brk),
		ALLOW(mmap),
		ALLOW(mprotect),
		ALLOW(mremap),
		ALLOW(madvise),
		ALLOW(munmap),
		ALLOW(futex),
		/* AddressSanitizer ends a process in which this fails. */
		ALLOW(sigaltstack),
		ALLOW(rt_sigreturn),
		ALLOW(restart_syscall),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
	};
	/* The journal is a socket, to which it could send. */
	close(STDERR_FILENO);
	return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ G_N_ELEMENTS(code), code }) == 0;
}
