/* Decides when to search and for what, within a share of one CPU. */
#include "collectors/wall/peers.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/quiet_thread.h"
#include "collectors/wall/descriptors.h"
#include "stacks/target/broker.h"

/* Searches earn one part in so many of the time that passes, and start with some in hand. */
#define SHARE_OF_TIME 200
#define CREDIT (100 * MILLISECOND)
/* A search that finds nothing new is repeated after twice the pause, from the first to the last. */
#define SHORTEST_PAUSE (20 * MILLISECOND)
#define LONGEST_PAUSE (5 * SECOND)
/* Reading all of a host's descriptors is dear, and fails for good where the peer is another's. */
#define MOST_FAR_SEARCHES 3
#define MOST_TABLE_SEARCHES 3
#define MOST_ENDS 16384

struct end {
	uint64_t key;
	struct descriptor_facts facts;
	struct waiter waiter;
	/* It is not searched for until another wait on it begins. */
	bool is_closed;
	struct wait_object *object;
	/* Of pid_t, from the last search; or NULL. */
	GArray *holders;
	/* Searches in a row that have found no holder; and those for a socket's address. */
	unsigned misses, table_searches;
};

struct search {
	pthread_t thread;
	/* Of struct peer_query, and of pid_t. */
	GArray *queries, *likely;
	uint64_t start_time, cost;
	atomic_bool is_stopping, has_ended;
};

struct peers {
	struct process_table *processes;
	/* Of struct end, by key. */
	GHashTable *ends;
	/* NULL unless one is under way. */
	struct search *search;
	/* The pause is 0 while there is a cause to search. */
	uint64_t search_time, pause, last_cost;
	/* When all searches so far will have been earned. */
	uint64_t paid_time;
};

static void end_free(void *data)
{
	struct end *end = data;
	wait_object_unref(end->object);
	g_clear_pointer(&end->holders, g_array_unref);
	g_free(end);
}

struct peers *peers_new(struct process_table *processes)
{
	struct peers *peers = g_new0(struct peers, 1);
	peers->processes = processes;
	peers->ends = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, end_free);
	return peers;
}

/* A worker that records many users may read nobody's descriptors. */
bool peers_are_needed(const struct descriptor_facts *facts)
{
	return !broker_is_connected() && (peer_is_possible(facts) || peer_address_is_due(facts));
}

/* Of its inode and a pipe's direction. A named pipe's inode is only unique in its file system. */
static uint64_t key_of(const struct descriptor_facts *facts)
{
	if (!S_ISFIFO(facts->mode))
		return facts->inode << 2 | 2;
	uint64_t key = facts->inode << 2 | facts->is_for_writing;
	if (facts->is_anonymous)
		return key;
	g_autofree char *path = descriptor_text(facts);
	return (key ^ (uint64_t)g_str_hash(path) << 31) | 1ull << 63;
}

/* A socket that listens or connects later, or to another place, is not the thing that it was. */
static bool has_changed(const struct end *end, const struct descriptor_facts *facts)
{
	return !facts->lacks_address && (facts->name_size != end->facts.name_size ||
					 (facts->peer_inode && end->facts.peer_inode &&
					  facts->peer_inode != end->facts.peer_inode));
}

struct wait_object *peers_find(struct peers *peers, const struct descriptor_facts *facts,
			       struct waiter waiter)
{
	uint64_t key = key_of(facts);
	struct end *end = g_hash_table_lookup(peers->ends, &key);
	if (end && !has_changed(end, facts)) {
		end->facts.peer_inode = facts->peer_inode ?: end->facts.peer_inode;
		if (end->is_closed)
			peers_doubt(peers);
		end->waiter = waiter;
		end->is_closed = false;
		return end->object;
	}
	if (g_hash_table_size(peers->ends) >= MOST_ENDS)
		g_hash_table_remove_all(peers->ends);
	end = g_new(struct end, 1);
	*end = (struct end){ key, *facts, waiter, .object = g_rc_box_new0(struct wait_object) };
	end->object->kind = descriptor_kind(facts);
	end->object->text = descriptor_text(facts);
	g_hash_table_replace(peers->ends, &end->key, end);
	peers_doubt(peers);
	return end->object;
}

void peers_doubt(struct peers *peers)
{
	peers->pause = 0;
}

static void query_clear(void *data)
{
	struct peer_query *query = data;
	g_array_unref(query->holders);
	g_free(query->peer);
}

static void *run_search(void *data)
{
	struct search *search = data;
	peer_search_run(search->queries, search->likely, &search->is_stopping);
	search->cost = clock_read(CLOCK_THREAD_CPUTIME_ID);
	search->has_ended = true;
	return NULL;
}

static void add_query(void *key, void *value, void *data)
{
	struct end *end = value;
	struct search *search = data;
	if (end->is_closed ||
	    (end->facts.lacks_address ? end->table_searches++ >= MOST_TABLE_SEARCHES
				      : !peer_is_possible(&end->facts)))
		return;
	struct peer_query query = { .facts = end->facts,
				    .waiter = end->waiter,
				    .may_search_far = end->misses < MOST_FAR_SEARCHES &&
						      (!end->holders || !end->holders->len),
				    .holders = g_array_new(FALSE, FALSE, sizeof(pid_t)) };
	g_array_append_val(search->queries, query);
	if (end->holders)
		g_array_append_vals(search->likely, end->holders->data, end->holders->len);
}

static void add_process(void *data, void *likely)
{
	const struct process *process = data;
	if (!process->has_ended)
		g_array_append_val(likely, process->pid);
}

static void search_free(struct search *search)
{
	g_array_unref(search->queries);
	g_array_unref(search->likely);
	g_free(search);
}

static void start_search(struct peers *peers, uint64_t now)
{
	struct search *search = g_new0(struct search, 1);
	search->queries = g_array_new(FALSE, FALSE, sizeof(struct peer_query));
	g_array_set_clear_func(search->queries, query_clear);
	search->likely = g_array_new(FALSE, FALSE, sizeof(pid_t));
	search->start_time = peers->search_time = now;
	peers->pause = CLAMP(2 * peers->pause, SHORTEST_PAUSE, LONGEST_PAUSE);
	g_hash_table_foreach(peers->ends, add_query, search);
	if (!search->queries->len) {
		search_free(search);
		return;
	}
	g_autoptr(GPtrArray) processes = process_table_list(peers->processes);
	g_ptr_array_foreach(processes, add_process, search->likely);
	search->thread = quiet_thread_start("profd-peers", run_search, search);
	peers->search = search;
}

/* The first peer that is found counts for the waits before it too. One that has gone stays until a
 * second search misses it, since the waits on it have most likely ended with it. */
static void take_peer(struct end *end, const struct peer_query *query, uint64_t time)
{
	struct wait_object *object = end->object;
	uint32_t pid = query->holders->len == 1 ? g_array_index(query->holders, pid_t, 0) : 0;
	bool was_sought = S_ISFIFO(query->facts.mode) || query->facts.peer_inode;
	end->misses = query->peer ? 0 : end->misses + was_sought;
	bool is_other = query->peer &&
			(g_strcmp0(query->peer, object->peer) != 0 || pid != object->peer_pid);
	if (query->peer && !object->peer) {
		object->peer = g_strdup(query->peer);
		object->peer_pid = pid;
		object->version++;
	} else if (is_other || (object->peer && end->misses > 1)) {
		wait_object_change_peer(&end->object, query->peer, pid, time);
	}
	g_clear_pointer(&end->holders, g_array_unref);
	end->holders = g_array_ref(query->holders);
}

static void take_answer(struct peers *peers, const struct peer_query *query, uint64_t time)
{
	struct end *end = g_hash_table_lookup(peers->ends, &(uint64_t){ key_of(&query->facts) });
	if (!end)
		return;
	if (query->is_closed) {
		end->is_closed = memcmp(&end->waiter, &query->waiter, sizeof(end->waiter)) == 0;
		return;
	}
	if (end->facts.lacks_address ? !query->facts.lacks_address
				     : !end->facts.name_size && query->facts.name_size) {
		end->facts = query->facts;
		g_free(end->object->text);
		end->object->text = descriptor_text(&query->facts);
		end->object->version++;
	}
	end->facts.peer_inode = end->facts.peer_inode ?: query->facts.peer_inode;
	take_peer(end, query, time);
}

static void end_search(struct peers *peers)
{
	struct search *search = g_steal_pointer(&peers->search);
	pthread_join(search->thread, NULL);
	for (guint i = 0; i < search->queries->len && !search->is_stopping; i++)
		take_answer(peers, &g_array_index(search->queries, struct peer_query, i),
			    search->start_time);
	peers->paid_time = MAX(peers->paid_time, search->start_time) + search->cost * SHARE_OF_TIME;
	peers->last_cost = search->cost;
	search_free(search);
}

void peers_tick(struct peers *peers, uint64_t now)
{
	if (peers->search && peers->search->has_ended)
		end_search(peers);
	uint64_t debt = peers->paid_time - MIN(peers->paid_time, now);
	/* Only a search with a cause may draw on the credit. */
	uint64_t pause =
		peers->pause ? MAX(peers->pause, peers->last_cost * SHARE_OF_TIME) : SHORTEST_PAUSE;
	if (!peers->search && g_hash_table_size(peers->ends) && now >= peers->search_time + pause &&
	    debt < CREDIT * SHARE_OF_TIME)
		start_search(peers, now);
}

static gboolean is_unused(void *key, void *end, void *unused)
{
	return !wait_object_was_in_use(((struct end *)end)->object);
}

void peers_sweep(struct peers *peers)
{
	g_hash_table_foreach_remove(peers->ends, is_unused, NULL);
}

void peers_free(struct peers *peers)
{
	if (peers->search) {
		peers->search->is_stopping = !peers->search->has_ended;
		end_search(peers);
	}
	g_hash_table_unref(peers->ends);
	g_free(peers);
}
