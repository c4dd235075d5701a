/* A thread that has not run is not polled, so this works only for those that begin a wait. */
#include "collectors/wall/wait_objects.h"

#include <inttypes.h>

#include "base/clock.h"
#include "collectors/wall/descriptors.h"
#include "collectors/wall/peers.h"
#include "collectors/wall/system_calls.h"
#include "stacks/target/variable.h"

/* Longer than samples are held back, since writing one is what shows that its wait goes on. */
#define SWEEP_INTERVAL (5 * SECOND)
#define MOST_OBJECTS 65536
/* For a pid from another namespace, each child costs a look at procfs. */
#define MOST_TRANSLATED_CHILDREN 16

struct wait_objects {
	struct process_table *processes;
	struct process_watcher watcher;
	/* Of struct wait_object: those that never change, as a set; and children, by pid. */
	GHashTable *fixed, *children;
	/* By a parent's pid: the set of its children in the process table, ended or not. */
	GHashTable *families;
	struct peers *peers;
	uint64_t sweep_time;
};

static guint hash_object(const void *data)
{
	const struct wait_object *object = data;
	return g_int64_hash(&object->address) ^ (object->text ? g_str_hash(object->text) : 0);
}

static gboolean is_same_object(const void *left, const void *right)
{
	const struct wait_object *a = left, *b = right;
	return a->kind == b->kind && a->address == b->address &&
	       frame_equal(&a->variable, &b->variable) && g_strcmp0(a->text, b->text) == 0;
}

static void add_to_family(struct wait_objects *objects, struct process *child)
{
	void *parent = GINT_TO_POINTER(child->parent_pid);
	GHashTable *family = g_hash_table_lookup(objects->families, parent);
	if (!family) {
		family = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(objects->families, parent, family);
	}
	g_hash_table_add(family, child);
}

/* A parent sleeps on through its child's exec. */
static void on_process_found(void *data, struct process *process)
{
	struct wait_objects *objects = data;
	peers_doubt(objects->peers);
	add_to_family(objects, process);
	struct wait_object *child;
	void *pid = GINT_TO_POINTER(process->pid);
	if (!g_hash_table_steal_extended(objects->children, pid, NULL, (void **)&child))
		return;
	if (process->exec_count) {
		wait_object_change_peer(&child, process->name, process->pid,
					process->compared_time);
		g_hash_table_insert(objects->children, pid, child);
	} else {
		wait_object_unref(child);
	}
}

static void on_process_forgotten(void *data, struct process *process)
{
	struct wait_objects *objects = data;
	peers_doubt(objects->peers);
	void *parent = GINT_TO_POINTER(process->parent_pid);
	GHashTable *family = g_hash_table_lookup(objects->families, parent);
	g_hash_table_remove(family, process);
	if (!g_hash_table_size(family))
		g_hash_table_remove(objects->families, parent);
}

struct wait_objects *wait_objects_new(struct process_table *processes)
{
	GDestroyNotify unref = (GDestroyNotify)wait_object_unref;
	struct wait_objects *objects = g_new(struct wait_objects, 1);
	*objects = (struct wait_objects){
		.processes = processes,
		.watcher = { on_process_found, on_process_forgotten, objects },
		.fixed = g_hash_table_new_full(hash_object, is_same_object, NULL, unref),
		.children = g_hash_table_new_full(NULL, NULL, NULL, unref),
		.families =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
		.peers = peers_new(processes),
		.sweep_time = clock_now(),
	};
	process_table_watch(processes, &objects->watcher);
	return objects;
}

void wait_objects_free(struct wait_objects *objects)
{
	process_table_unwatch(objects->processes, &objects->watcher);
	peers_free(objects->peers);
	g_hash_table_unref(objects->fixed);
	g_hash_table_unref(objects->children);
	g_hash_table_unref(objects->families);
	g_free(objects);
}

/* Takes the text of @wanted. */
static struct wait_object *intern(struct wait_objects *objects, struct wait_object wanted)
{
	struct wait_object *object = g_hash_table_lookup(objects->fixed, &wanted);
	if (object) {
		g_free(wanted.text);
		return object;
	}
	if (g_hash_table_size(objects->fixed) >= MOST_OBJECTS)
		g_hash_table_remove_all(objects->fixed);
	object = g_rc_box_dup(sizeof(wanted), &wanted);
	g_hash_table_add(objects->fixed, object);
	return object;
}

static struct wait_object *intern_text(struct wait_objects *objects, enum wait_kind kind,
				       char *text)
{
	return intern(objects, (struct wait_object){ .kind = kind, .text = text });
}

static bool is_live_child(const struct process *process, const struct process *parent)
{
	return process && process->parent_pid == parent->pid && !process->has_ended;
}

/* The child with that pid in its own namespace; for 0, the only one. */
static const struct process *find_child(const struct wait_objects *objects,
					const struct process *parent, pid_t pid)
{
	const struct process *found = process_table_find(objects->processes, pid);
	if (is_live_child(found, parent))
		return found;
	GHashTable *family = g_hash_table_lookup(objects->families, GINT_TO_POINTER(parent->pid));
	if (!family)
		return NULL;
	found = NULL;
	GHashTableIter each;
	g_hash_table_iter_init(&each, family);
	const struct process *child;
	for (guint count = 0; count < MOST_TRANSLATED_CHILDREN &&
			      g_hash_table_iter_next(&each, (void **)&child, NULL);) {
		if (!is_live_child(child, parent))
			continue;
		if (pid && task_own_id(child->pid, child->pid) == pid)
			return child;
		if (count++ && !pid)
			return NULL;
		found = child;
	}
	return pid ? NULL : found;
}

static struct wait_object *object_of_child(struct wait_objects *objects,
					   const struct process *parent, pid_t pid)
{
	const struct process *child = find_child(objects, parent, pid);
	if (!child)
		return intern_text(objects, WAIT_CHILD, NULL);
	void *key = GINT_TO_POINTER(child->pid);
	struct wait_object *object = g_hash_table_lookup(objects->children, key);
	if (object && g_str_equal(object->peer, child->name))
		return object;
	object = g_rc_box_new(struct wait_object);
	*object = (struct wait_object){ .kind = WAIT_CHILD,
					.peer = g_strdup(child->name),
					.peer_pid = child->pid };
	g_hash_table_insert(objects->children, key, object);
	return object;
}

static struct wait_object *object_of_descriptor(struct wait_objects *objects,
						const struct sample *sample, int descriptor,
						struct descriptor_facts facts)
{
	/* A named pipe may be open for both. The call then says which end is the other. */
	if (facts.is_for_reading && facts.is_for_writing) {
		facts.is_for_reading = strstr(sample->system_call, "read");
		facts.is_for_writing = strstr(sample->system_call, "write");
	}
	const struct thread *thread = sample->thread;
	if (peers_are_needed(&facts))
		return peers_find(objects->peers, &facts,
				  (struct waiter){ thread->process->pid, thread->tid, descriptor });
	return intern_text(objects, descriptor_kind(&facts), descriptor_text(&facts));
}

static struct wait_object *object_of(struct wait_objects *objects, const struct sample *sample,
				     struct wait_call call, const struct descriptor_facts *facts)
{
	struct process *process = sample->thread->process;
	switch (call.subject) {
	case ON_FUTEX:
		return intern(objects,
			      (struct wait_object){
				      .kind = WAIT_FUTEX,
				      .address = call.value,
				      .variable = variable_locate(
					      process, (struct process_address){ call.value }),
			      });
	case ON_DESCRIPTOR:
		return facts->mode ? object_of_descriptor(objects, sample, (int)call.value, *facts)
				   : NULL;
	case ON_DESCRIPTORS:
		return intern_text(objects, WAIT_SEVERAL,
				   call.value
					   ? g_strdup_printf("%" PRIu64 " descriptors", call.value)
					   : g_strdup("a set of descriptors"));
	case ON_EPOLL:
		return intern_text(objects, WAIT_SEVERAL,
				   g_strdup_printf("epoll set %" PRIu64, call.value));
	case ON_CHILD:
		return object_of_child(objects, process, (pid_t)call.value);
	default:
		return NULL;
	}
}

static bool is_in_a_wait(const struct sample *sample)
{
	return sample->system_call &&
	       (sample->state == THREAD_SLEEPING || sample->state == THREAD_UNINTERRUPTIBLE);
}

struct wait_object *wait_objects_find(struct wait_objects *objects, const struct sample *sample,
				      struct wait_call call, const struct descriptor_facts *facts)
{
	struct wait_object *object =
		is_in_a_wait(sample) ? object_of(objects, sample, call, facts) : NULL;
	if (object)
		object->is_in_use = true;
	return object;
}

struct wait_object *wait_objects_find_file(struct wait_objects *objects,
					   const struct descriptor_facts *facts)
{
	return facts->mode ? intern_text(objects, descriptor_kind(facts), descriptor_text(facts))
			   : NULL;
}

/* procfs gives a call's number, but not the table that it is from. */
static bool is_in_native_call(const struct sample *sample)
{
	static const uint8_t native[] = NATIVE_CALL_INSTRUCTION;
	uint8_t last[sizeof(native)];
	return target_memory_read(sample->thread->process->memory,
				  sample->registers.values[REGISTER_IP] - sizeof(last), last,
				  sizeof(last)) &&
	       !memcmp(last, native, sizeof(last));
}

/* A stop breaks off a timed futex wait, a poll or a sleep, which goes on as restart_syscall. Their
 * arguments can look alike, but the kernel functions that sleep do not. */
static int64_t resumed_call(const struct thread *thread)
{
	g_autofree char *function =
		procfs_read(NULL, "%d/task/%d/wchan", thread->process->pid, thread->tid);
	if (function && strstr(function, "futex"))
		return __NR_futex;
	return function && strstr(function, "poll") ? CALL_POLL : __NR_nanosleep;
}

struct wait_object *wait_objects_read(struct wait_objects *objects, const struct sample *sample)
{
	const uint64_t *registers = sample->registers.values;
	if (!is_in_a_wait(sample) || !is_in_native_call(sample))
		return NULL;
	uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
	for (int i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
		arguments[i] = registers[system_call_registers[i]];
	int64_t number = system_call_number(sample->system_call);
	if (number == __NR_restart_syscall)
		number = resumed_call(sample->thread);
	struct wait_call call = wait_call_of(number, arguments, target_memory_word,
					     sample->thread->process->memory);
	struct descriptor_facts facts = { 0 };
	if (call.subject == ON_DESCRIPTOR)
		descriptor_read(sample->thread, (int)call.value, &facts);
	struct wait_object *object = wait_objects_find(objects, sample, call, &facts);
	if (object && facts.mode && !object->is_uncertain &&
	    descriptor_may_be_reused(sample->thread)) {
		object->is_uncertain = true;
		object->version++;
	}
	return object;
}

static gboolean is_unused(void *key, void *object, void *unused)
{
	return !wait_object_was_in_use(object);
}

void wait_objects_tick(struct wait_objects *objects)
{
	uint64_t now = clock_now();
	peers_tick(objects->peers, now);
	if (now - objects->sweep_time < SWEEP_INTERVAL)
		return;
	objects->sweep_time = now;
	g_hash_table_foreach_remove(objects->fixed, is_unused, NULL);
	g_hash_table_foreach_remove(objects->children, is_unused, NULL);
	peers_sweep(objects->peers);
}
