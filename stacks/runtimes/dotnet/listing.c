/* A rundown comes only as a session ends, so a listing takes two sessions. */
#include "stacks/runtimes/dotnet/listing.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/failure.h"
#include "stacks/runtimes/dotnet/event_pipe.h"
#include "stacks/runtimes/dotnet/nettrace.h"
#include "stacks/runtimes/dotnet/ready_to_run.h"
#include "stacks/runtimes/dotnet/socket.h"
#include "stacks/runtimes/jit/store.h"
#include "stacks/runtimes/jit/target_code.h"

/* A large program takes seconds. What comes later is still read. */
#define RUNDOWN_PATIENCE (10 * SECOND)

struct dotnet_listing {
	/* The second may be NULL. */
	struct event_pipe *rundown, *loads;
	/* See dotnet_process_open_code(). It keeps the code readable after the process's exit. */
	int code;
};

/* The rundown's session is the first, since it alone serves a process that exits meanwhile. It ends
 * last, so that no method falls between the two. */
struct dotnet_listing *dotnet_listing_open(const struct dotnet_process *process, bool follows,
					   GError **error)
{
	g_autoptr(dotnet_listing) listing = g_new(struct dotnet_listing, 1);
	*listing = (struct dotnet_listing){ .code = dotnet_process_open_code(process) };
	if (!dotnet_ping(process, error) ||
	    !(listing->rundown = event_pipe_open(process, true, error)))
		return NULL;
	g_autoptr(GError) failure = NULL;
	if (follows)
		listing->loads = event_pipe_open(process, false, &failure);
	event_pipe_end(listing->rundown);
	event_pipe_wait(listing->rundown, clock_now() + RUNDOWN_PATIENCE);
	if (failure)
		g_propagate_prefixed_error(error, g_steal_pointer(&failure),
					   "for its later code, ");
	return g_steal_pointer(&listing);
}

void dotnet_listing_free(struct dotnet_listing *listing)
{
	g_clear_pointer(&listing->rundown, event_pipe_free);
	g_clear_pointer(&listing->loads, event_pipe_free);
	descriptor_close(&listing->code);
	g_free(listing);
}

void dotnet_listing_give(struct dotnet_listing *listing, struct jit_process *jit)
{
	target_code_give_file(jit->target, listing->code);
	listing->code = -1;
	int loads = listing->loads ? event_pipe_trace(listing->loads) : -1;
	jit_process_give_traces(jit,
				(struct code_traces){ nettrace_read, ready_to_run_find,
						      event_pipe_trace(listing->rundown), loads });
}

void dotnet_listing_end(struct dotnet_listing *listing)
{
	if (listing->loads)
		event_pipe_end(listing->loads);
}

bool dotnet_listing_finish(struct dotnet_listing *listing, uint64_t deadline,
			   struct jit_process *jit)
{
	dotnet_listing_end(listing);
	bool is_whole = !listing->loads || event_pipe_wait(listing->loads, deadline);
	if (!jit)
		return is_whole;
	jit_process_read_all(jit);
	jit->has_given_all_names = is_whole;
	if (listing->loads && listing->loads->was_cut)
		notes_add(jit->store->notes,
			  "newer code of pid %d has no names: too many of them waited to be "
			  "read.\nDo not leave profd stopped, and leave it some free memory.",
			  jit->process->pid);
	return is_whole;
}

void dotnet_list_code(struct jit_store *store, struct process *process)
{
	if (!dotnet_runs_in(process->pid))
		return;
	g_autoptr(GError) error = NULL;
	g_autoptr(dotnet_process) target = dotnet_process_open(process->pid, &error);
	if (target && !dotnet_process_has_started(target))
		collector_set_error(&error, "its runtime has not finished starting, or is older "
					    "than .NET 8.\nTry again once it runs.");
	g_autoptr(dotnet_listing) listing =
		error ? NULL : dotnet_listing_open(target, false, &error);
	if (listing)
		dotnet_listing_give(listing, jit_store_open(store, process));
	else
		notes_add(store->notes, ".NET gives no names: %s", error->message);
}
