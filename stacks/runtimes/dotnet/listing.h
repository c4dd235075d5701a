/* The code of a running .NET process: a rundown of what there is, and events for what comes. */
#pragma once

#include "stacks/runtimes/dotnet/process.h"
#include "stacks/runtimes/jit/process.h"

typedef struct dotnet_listing dotnet_listing;

/* Blocks until the rundown is whole, for a bounded time. Any thread may call it. Only a listing
 * that @follows hears of later code. Where that alone fails, there is a result and an @error. */
struct dotnet_listing *dotnet_listing_open(const struct dotnet_process *process, bool follows,
					   GError **error);
void dotnet_listing_free(struct dotnet_listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dotnet_listing, dotnet_listing_free)

/* Once: has @jit read it from now on. */
void dotnet_listing_give(struct dotnet_listing *listing, struct jit_process *jit);

/* Has the runtime send what it still holds, and does not wait. */
void dotnet_listing_end(struct dotnet_listing *listing);
/* The same, and has @jit, unless it is NULL, read what has come by @deadline. False where that is
 * not all. */
bool dotnet_listing_finish(struct dotnet_listing *listing, uint64_t deadline,
			   struct jit_process *jit);

/* As struct runtime has it. */
void dotnet_list_code(struct jit_store *store, struct process *process);
