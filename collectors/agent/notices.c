/* The text of each notice. */
#include "collectors/agent/notices.h"

#include "agent/abi/preload.h"

#define CURE_FOR_LAUNCHERS                                                     \
	"\nIf none of them is 32-bit, chrooted, sandboxed or another user's, " \
	"set " TRUSTED_LAUNCHERS_VARIABLE "=1."

enum concern {
	PRELOADED_EVENTS = 1,
	CRASHES = 2,
	INTERCEPTED_EVENTS = 4,
	ANY_EVENTS = 8,
	LOCK_EVENTS = 16,
	ALLOCATIONS = 32,
	THROWS = 64,
};

static const struct {
	enum abi_notice notice;
	enum concern concerns;
	/* Reads on from "pid 812 ". */
	const char *text;
} texts[] = {
	{ ABI_NOTICE_SANITIZER, INTERCEPTED_EVENTS,
	  "has a sanitizer, which must take the program's calls itself, so it raises no alloc, "
	  "locks or thread events.\nFor those, record a build without it." },
	{ ABI_NOTICE_SANITIZER, CRASHES,
	  "has a sanitizer, which needs the signals of a crash for itself, so profd reports none.\n"
	  "For a report, record a build without it." },
	{ ABI_NOTICE_CRASHES_OFF, CRASHES,
	  "or its child may have a seccomp filter, which leaves no way to report a crash.\n"
	  "Run it without its sandbox, or read its core dump." },
	{ ABI_NOTICE_CHILD_UNHEARD, ANY_EVENTS,
	  "has children whose agents could not reach profd, so their first events are missing.\n"
	  "They need three free descriptors, and Unix sockets in profd's network namespace." },
	{ ABI_NOTICE_CHILD_LIMITED, ANY_EVENTS,
	  "has children whose limits left no room for the agent, so they give no events or crash "
	  "reports.\nIt needs 26 MiB of `ulimit -f`, 5 MiB of `ulimit -v`, and a free "
	  "descriptor." },
	{ ABI_NOTICE_CHILD_FOREIGN, PRELOADED_EVENTS | CRASHES,
	  "started a 32-bit, musl or setuid program, which gives no events or crash reports.\n"
	  "The preload library needs a 64-bit program with glibc." },
	{ ABI_NOTICE_CHILD_STATIC, PRELOADED_EVENTS | CRASHES,
	  "ran a static program, which gives no events or crash reports unless you link it "
	  "dynamically. Nor do the programs that it starts." CURE_FOR_LAUNCHERS },
	{ ABI_NOTICE_CHILDREN_OF_GO, PRELOADED_EVENTS | CRASHES,
	  "runs Go code, so the programs that it starts give no events or crash "
	  "reports." CURE_FOR_LAUNCHERS },
	{ ABI_NOTICE_CHILD_CUT_OFF, PRELOADED_EVENTS | CRASHES,
	  "started a program that cannot read the preload library, and so gives no events or crash "
	  "reports.\nMake profd's libraries readable at the same path, in its root and as its "
	  "user." },
	{ ABI_NOTICE_CHILD_SANDBOXED, PRELOADED_EVENTS | CRASHES,
	  "started a program under a seccomp filter that may forbid the agent's system calls, so "
	  "that gives no events or crash reports.\nRun it without its sandbox." },
	{ ABI_NOTICE_CALLS_UNSEEN, INTERCEPTED_EVENTS,
	  "may not change its symbol tables, so calls from a plugin with RTLD_DEEPBIND, and of an "
	  "allocator's own functions, are missing. Blocks that they free count as live.\nRun it "
	  "without no_new_privs, or what forbids mprotect()." },
	{ ABI_NOTICE_NAMESPACE, INTERCEPTED_EVENTS,
	  "loads code with dlmopen(), whose allocations and locks are missing.\nFor those, load it "
	  "with dlopen()." },
	{ ABI_NOTICE_LATE_ALLOCATOR, ALLOCATIONS,
	  "loaded jemalloc, tcmalloc or mimalloc after its start, so blocks from that allocator's "
	  "own functions are missing.\nFor those, start it with the allocator in LD_PRELOAD." },
	{ ABI_NOTICE_ARENA_RESET, ALLOCATIONS,
	  "has emptied a whole arena of jemalloc, whose blocks may still count as live.\nFor their "
	  "sites, go by the allocated bytes." },
	{ ABI_NOTICE_PYTHON_ARENAS, ALLOCATIONS,
	  "runs Python, whose objects of up to 512 bytes count only as the arenas that hold them, "
	  "at "
	  "the line that needed a new one.\nTo count each object, set PYTHONMALLOC=malloc." },
	{ ABI_NOTICE_PYTHON_HEAP_UNSEEN, ALLOCATIONS,
	  "runs a free-threaded Python, whose objects lie in a heap of its own and are "
	  "missing.\nFor "
	  "those, record a build with the GIL." },
	{ ABI_NOTICE_THROWS_UNSEEN, THROWS,
	  "loaded a plugin with RTLD_DEEPBIND and a C++ runtime of its own, whose throws are "
	  "missing.\nFor those, start it with that runtime in LD_PRELOAD." },
	{ ABI_NOTICE_CONDITIONS_UNKNOWN, LOCK_EVENTS,
	  "has a C library whose condition variables the agent does not know, so the waits to take "
	  "their mutexes back are missing.\nSee them with --mode wall." },
	{ ABI_NOTICE_SHARED_CONDITION, LOCK_EVENTS,
	  "waits on a condition variable that is shared between processes. Where another one "
	  "signals or unlocks, the wait to take the mutex back is missing.\nSee it with --mode "
	  "wall." },
	{ ABI_NOTICE_IGNORED_SIGNAL, CRASHES,
	  "was sent a crash's signal, which the first process of a namespace ignores. The crash "
	  "handler may have made a waiting call return EINTR.\nStart it under an init, such as "
	  "tini." },
	{ ABI_NOTICE_ADDRESS_TAKEN, INTERCEPTED_EVENTS,
	  "takes the address of a function such as free(). Calls through such a pointer are "
	  "missing, and a block that one frees counts as live until its address is used again.\n"
	  "For those, start it with `profd record`." },
	{ ABI_NOTICE_FREES_UNROUTED, ALLOCATIONS,
	  "has a file whose calls of free() cannot be routed safely, as Rust's LTO and -fno-plt "
	  "can "
	  "make them. That file's blocks are missing.\nFor those, start it with `profd record`." },
	{ ABI_NOTICE_SLOTS_MISSED, PRELOADED_EVENTS | CRASHES,
	  "has references that the injected agent could not change, so some calls are missing, and "
	  "blocks that they free count as live.\nFor those, start it with `profd record`." },
	{ ABI_NOTICE_LATE_RUNTIME, THROWS,
	  "loaded its C++ runtime after its start. The injected agent cannot tell which code is "
	  "bound to it, so its throws are missing.\nFor those, start it with `profd record`." },
	{ ABI_NOTICE_MANY_WAITERS, LOCK_EVENTS,
	  "had more threads on condition variables than the agent could follow, at most 4,096, so "
	  "some of their lock waits are missing.\nSee them with --mode wall." },
};

void notices_tell(struct capture *capture, const struct listening *listening, pid_t pid,
		  uint32_t notices)
{
	const struct event_set *selected = &listening->selected;
	bool is_intercepted = event_set_has(selected, EVENT_native_allocation) ||
			      event_set_has(selected, EVENT_lock_contention) ||
			      event_set_has(selected, EVENT_thread_started);
	enum concern asked = (is_intercepted ? INTERCEPTED_EVENTS : 0) | ANY_EVENTS |
			     (event_set_has(selected, EVENT_native_allocation) ? ALLOCATIONS : 0) |
			     (event_set_has(selected, EVENT_lock_contention) ? LOCK_EVENTS : 0) |
			     (event_set_has(selected, EVENT_exception_throw) ? THROWS : 0) |
			     (selection_needs_preload(selected) ? PRELOADED_EVENTS : 0) |
			     (listening->settings.flags & ABI_CRASH_REPORTS ? CRASHES : 0);
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		if (notices & texts[i].notice && asked & texts[i].concerns)
			capture_note(capture, "pid %d %s", pid, texts[i].text);
}
