/* Keeps the pipes and sockets that threads wait on, and learns their peers on another thread. Their
 * inodes say which they are, so it does not matter what becomes of a descriptor meanwhile. */
#pragma once

#include "collectors/wait_object.h"
#include "collectors/wall/peer_search.h"
#include "stacks/target/process_table.h"

struct peers;

/* Borrows @processes. */
struct peers *peers_new(struct process_table *processes);
void peers_free(struct peers *peers);

/* Whether there is more to learn than @facts have. */
bool peers_are_needed(const struct descriptor_facts *facts);
/* Good until the next call of any of these. */
struct wait_object *peers_find(struct peers *peers, const struct descriptor_facts *facts,
			       struct waiter waiter);

/* A process has come or gone, and may have taken or left an end. */
void peers_doubt(struct peers *peers);

/* Takes the answers of a search that has ended, and starts one that is due. */
void peers_tick(struct peers *peers, uint64_t now);

/* Forgets those that have not been in use since the last call. */
void peers_sweep(struct peers *peers);
