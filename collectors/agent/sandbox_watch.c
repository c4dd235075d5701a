/* Compares the count in procfs with the one in the agent's header. */
#include "collectors/agent/sandbox_watch.h"

#include <unistd.h>

#include "agent/abi/layout.h"
#include "stacks/target/procfs.h"

/* Kernels before 5.9 give the mode alone. */
unsigned sandbox_filter_count(pid_t tid)
{
	if (procfs_status_number(tid, "Seccomp", 10) <= 0)
		return 0;
	int64_t count = procfs_status_number(tid, "Seccomp_filters", 10);
	return MAX(count, 1);
}

void sandbox_watch(int fd, pid_t pid, bool in_all_threads)
{
	unsigned most = sandbox_filter_count(pid);
	g_autoptr(GArray) tids = in_all_threads ? procfs_list_threads(pid) : NULL;
	for (guint i = 0; tids && i < tids->len; i++) {
		unsigned count = sandbox_filter_count(g_array_index(tids, pid_t, i));
		most = MAX(most, count);
	}
	/* Read last, since the agent counts a filter before it installs that. */
	uint32_t known = 0;
	const uint32_t yes = true;
	if (most &&
	    pread(fd, &known, sizeof(known), offsetof(struct abi_header, known_filters)) > 0 &&
	    known && most >= known) {
		ssize_t ignored G_GNUC_UNUSED = pwrite(
			fd, &yes, sizeof(yes), offsetof(struct abi_header, sandbox_is_unknown));
	}
}
