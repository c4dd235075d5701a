/* A thread waits for at most one other, so one walk along the waits finds every cycle. */
#include "daemon/snapshot/lock_report.h"

#include <inttypes.h>

#include "analysis/report/json_fields.h"
#include "daemon/snapshot/report_fields.h"
#include "daemon/snapshot/snapshot_json.h"

struct node {
	const struct lock_wait *wait;
	pid_t tid;
	json_object *row;
	/* The thread that it waits for with no way out, and one that waits so for it; or NULL. */
	struct node *owner, *waiter;
	/* The start of the first walk that has come here. */
	const struct node *walk;
};

static json_object *describe_lock(const struct lock_wait *wait)
{
	static const char *const kinds[] = { [LOCK_MUTEX] = "mutex",
					     [LOCK_RWLOCK] = "rwlock",
					     [LOCK_JOIN] = "join",
					     [LOCK_REFUSED] = "refused_mutex" };
	enum lock_kind kind = wait->lock.kind;
	json_object *lock = json_object_new_object();
	set_text(lock, "kind", kinds[kind]);
	g_autofree char *address = kind == LOCK_MUTEX || kind == LOCK_RWLOCK
					   ? g_strdup_printf("0x%" PRIx64, wait->lock.address)
					   : NULL;
	snapshot_json_set_text(lock, "address", address);
	bool has_name = wait->variable && wait->variable->line_count;
	snapshot_json_set_text(lock, "symbol", has_name ? wait->variable->lines[0].function : NULL);
	return lock;
}

static void describe_wait(const struct node *node)
{
	static const char *const states[] = { [OWNER_IS_THREAD] = "thread",
					      [OWNER_IS_GONE] = "gone",
					      [OWNER_IS_GONE_OR_FIRST] = "gone_or_first",
					      [OWNER_IS_ELSEWHERE] = "elsewhere" };
	const struct lock_wait *wait = node->wait;
	json_object *lock = set_child(node->row, "waits_for", describe_lock(wait));
	bool has_owner = wait->lock.kind != LOCK_REFUSED;
	set_child(lock, "owner_tid", has_owner ? json_object_new_int(wait->owner) : NULL);
	snapshot_json_set_text(lock, "owner", has_owner ? states[wait->owner_state] : NULL);
	set_child(lock, "timed", json_object_new_boolean(wait->lock.is_timed));
}

static void add_held(const struct node *owner, const struct lock_wait *wait)
{
	json_object *locks = field(owner->row, "holds", json_type_array)
				     ?: set_child(owner->row, "holds", json_object_new_array());
	json_object_array_add(locks, describe_lock(wait));
}

static bool has_no_way_out(const struct lock_wait *wait)
{
	return wait->lock.kind && wait->is_certain && !wait->lock.is_timed;
}

static void link_nodes(struct node *nodes, guint count, GHashTable *by_tid, pid_t first)
{
	g_autoptr(GHashTable) held = g_hash_table_new(g_int64_hash, g_int64_equal);
	for (struct node *node = nodes; node < nodes + count; node++) {
		const struct lock_wait *wait = node->wait;
		if (!node->row || !wait->lock.kind)
			continue;
		describe_wait(node);
		/* If the first thread waits for this one in turn, it is stuck whoever the owner is.
		 */
		if (wait->owner_state == OWNER_IS_GONE_OR_FIRST && has_no_way_out(wait))
			node->owner = g_hash_table_lookup(by_tid, GINT_TO_POINTER(first));
		struct node *owner =
			wait->owner_state == OWNER_IS_THREAD
				? g_hash_table_lookup(by_tid, GINT_TO_POINTER(wait->owner))
				: NULL;
		if (!owner || !owner->row)
			continue;
		bool is_join = wait->lock.kind == LOCK_JOIN;
		if (!is_join && g_hash_table_add(held, (void *)&wait->lock.address))
			add_held(owner, wait);
		if (!has_no_way_out(wait))
			continue;
		node->owner = owner;
		if (!is_join && !owner->waiter)
			owner->waiter = node;
	}
}

static json_object *add_deadlock(json_object *deadlocks, const char *cause)
{
	json_object *deadlock = add_row(deadlocks);
	set_text(deadlock, "cause", cause);
	return set_child(deadlock, "threads", json_object_new_array());
}

static void add_tid(json_object *tids, const struct node *node)
{
	json_object_array_add(tids, json_object_new_int(node->tid));
}

/* Where the first thread itself waits, no owner is left that could let go. */
static bool is_abandoned(const struct node *node)
{
	return node->wait->owner_state == OWNER_IS_GONE ||
	       (node->wait->owner_state == OWNER_IS_GONE_OR_FIRST && node->owner &&
		node->owner->owner == node->owner &&
		node->owner->wait->lock.address == node->wait->lock.address);
}

static void add_cycle(json_object *deadlocks, struct node *start)
{
	struct node *node = start;
	for (; node && !node->walk && !is_abandoned(node); node = node->owner)
		node->walk = start;
	if (!node || node->walk != start)
		return;
	json_object *tids = add_deadlock(deadlocks, "cycle");
	const struct node *member = node;
	do
		add_tid(tids, member);
	while ((member = member->owner) != node);
}

/* The thread whose lock would have closed the cycle is the end of a chain. */
static void add_refusal(json_object *deadlocks, const struct node *refused)
{
	const struct node *first = refused;
	while (first->waiter)
		first = first->waiter;
	json_object *tids = add_deadlock(deadlocks, "refused");
	for (const struct node *member = first; member; member = member->owner)
		add_tid(tids, member);
}

static void add_abandoned(json_object *deadlocks, const struct node *node, GHashTable *by_lock)
{
	const uint64_t *address = &node->wait->lock.address;
	json_object *tids =
		g_hash_table_lookup(by_lock, address) ?: add_deadlock(deadlocks, "owner_gone");
	g_hash_table_insert(by_lock, (void *)address, tids);
	add_tid(tids, node);
}

static void find_deadlocks(json_object *deadlocks, struct node *nodes, guint count)
{
	g_autoptr(GHashTable) abandoned = g_hash_table_new(g_int64_hash, g_int64_equal);
	for (struct node *node = nodes; node < nodes + count; node++) {
		if (!node->row || !has_no_way_out(node->wait))
			continue;
		if (node->wait->lock.kind == LOCK_REFUSED)
			add_refusal(deadlocks, node);
		else if (is_abandoned(node))
			add_abandoned(deadlocks, node, abandoned);
		else
			add_cycle(deadlocks, node);
	}
}

void lock_report_add(json_object *report, const struct snapshot *snapshot)
{
	guint count = snapshot->threads->len;
	g_autofree struct node *nodes = g_new0(struct node, count);
	g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < count; i++) {
		const struct snapshot_thread *thread = snapshot->threads->pdata[i];
		nodes[i] = (struct node){ .wait = &thread->lock_wait,
					  .tid = thread->sample.thread->tid };
		g_hash_table_insert(by_tid, GINT_TO_POINTER(nodes[i].tid), &nodes[i]);
	}
	for (size_t i = 0; i < field_count(report, "threads"); i++) {
		json_object *row = field_item(report, "threads", i);
		struct node *node =
			g_hash_table_lookup(by_tid, GINT_TO_POINTER(field_number(row, "tid")));
		node->row = row;
	}
	link_nodes(nodes, count, by_tid, snapshot->pid);
	find_deadlocks(set_child(report, "deadlocks", json_object_new_array()), nodes, count);
}
