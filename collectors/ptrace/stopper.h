/* Holds a running thread just long enough to read it. A thread is traced only from the request to
 * its release, and the kernel releases it if profd dies in between. If profd is stopped in between,
 * it releases the thread first. */
#pragma once

#include "stacks/arch/registers.h"
#include "stacks/target/process.h"

/* Called while @thread is held. */
typedef void stop_handler(void *data, struct thread *thread, const struct registers *registers);

typedef struct stopper stopper;

/* SIGCHLD must be blocked in all threads. @own_child, if not 0, is left for its parent to reap. */
struct stopper *stopper_new(pid_t own_child, stop_handler *handler, void *data);
/* Waits a little for the threads that are still on their way to a stop. */
void stopper_free(struct stopper *stopper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stopper, stopper_free)

/* One in a long uninterruptible wait stops only after stopper_free(), and is then held until profd
 * exits. Whoever stays calls this at each SIGCHLD. It reaps all children but @own_child. */
void stopper_release_latecomers(pid_t own_child);

/* Asks @thread to stop, and waits up to @patience for it. One that must first wait for a CPU is
 * handled later, from the main loop or a later call. Returns 0, or the errno of a refusal. */
int stopper_stop(struct stopper *stopper, struct thread *thread, uint64_t patience);

/* Whether @thread was asked to stop, and not yet released. If it has stopped, it is handled now. */
bool stopper_collect(struct stopper *stopper, const struct thread *thread);

/* Fails, with the reason, where profd may not trace @pid. Does not touch it. */
gboolean stopper_check(pid_t pid, GError **error);
