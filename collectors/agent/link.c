/* Gives runs their threads, labels and stacks, and lets them change labels and code. */
#include "collectors/agent/link.h"

#include "arch/go_step.h"
#include "base/clock.h"
#include "collectors/agent/code_events.h"
#include "collectors/agent/earlier_mappings.h"
#include "collectors/agent/labels.h"
#include "collectors/agent/managed_appendix.h"
#include "stacks/arch/registers.h"

/* Without the kernel's records, a stack that leaves known code has the mappings read again. */
#define REREADING_INTERVAL (10 * MILLISECOND)
#define MOST_TRANSLATED_TIDS 65536

bool link_check_target(struct link *link)
{
	link->is_target |= process_table_find(link->capture->processes, link->pid) != NULL;
	return link->is_target;
}

void link_read_process(struct link *link)
{
	struct process_table *table = link->capture->processes;
	struct task_status status;
	link->mappings_read_time = clock_now();
	/* Once the agent has gone, procfs tells of another program or of none. */
	if (!link->listener || !procfs_status(link->pid, link->pid, &status) ||
	    !listener_has_writer(link->listener))
		return;
	struct process *process = process_table_thread(table, link->pid, link->pid)->process;
	if (status.program_mark && process->program_mark != status.program_mark) {
		process_table_exec(table, link->pid, status.name, link->mappings_read_time);
		process = process_table_find(table, link->pid);
		process->program_mark = status.program_mark;
	}
	process_read_mappings(process);
}

void link_renew_names(struct link *link)
{
	uint32_t generation = managed_store_generation(link->capture->stacks.managed);
	if (link->lacks_names || generation != link->names_generation)
		ring_reader_ask_for_names(link->listener->reader);
	link->names_generation = generation;
	link->lacks_names = false;
}

static void learn_tids(struct link *link)
{
	if (g_hash_table_size(link->tids) > MOST_TRANSLATED_TIDS)
		g_hash_table_remove_all(link->tids);
	g_autoptr(GArray) tids = procfs_list_threads(link->pid);
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	GHashTableIter each;
	g_hash_table_iter_init(&each, link->tids);
	for (void *tid; g_hash_table_iter_next(&each, NULL, &tid);)
		g_hash_table_add(known, tid);
	for (guint i = 0; i < tids->len; i++) {
		void *tid = GINT_TO_POINTER(g_array_index(tids, pid_t, i));
		if (!g_hash_table_contains(known, tid))
			g_hash_table_insert(
				link->tids,
				GINT_TO_POINTER(task_own_id(link->pid, GPOINTER_TO_INT(tid))), tid);
	}
}

/* 0 where it cannot be known: the thread was in another pid namespace, and is gone. */
static pid_t translate_tid(struct link *link, uint32_t own_tid)
{
	if (own_tid == (uint32_t)link->own_pid)
		return link->pid;
	if (!link->tids || !own_tid)
		return own_tid <= INT32_MAX ? (pid_t)own_tid : 0;
	void *key = GUINT_TO_POINTER(own_tid);
	if (!g_hash_table_contains(link->tids, key)) {
		learn_tids(link);
		g_hash_table_insert(link->tids, key, g_hash_table_lookup(link->tids, key));
	}
	return GPOINTER_TO_INT(g_hash_table_lookup(link->tids, key));
}

/* NULL where the run's own thread is not to be had. */
static struct thread *find_thread(struct link *link, const struct run *run)
{
	struct process_table *table = link->capture->processes;
	pid_t tid = translate_tid(link, run->tid);
	if (tid == link->pid && link->main_thread)
		return link->main_thread;
	const struct process *process = process_table_find(table, link->pid);
	if (!process || !g_hash_table_contains(process->threads, GINT_TO_POINTER(tid))) {
		if (!tid || run->kind == RUN_EARLIER)
			return NULL;
		/* The id may be a stranger's, through which the process must not be described. */
		thread_describe(process_table_thread(table, link->pid, link->pid));
	}
	struct thread *thread = process_table_thread(table, link->pid, tid);
	if (tid == link->pid && !link->capture->has_process_records)
		link->main_thread = thread_ref(thread);
	return thread;
}

static void set_labels(struct thread *thread, struct labels *labels)
{
	g_clear_pointer(&thread->labels, g_rc_box_release);
	thread->labels = labels;
}

static void clear_labels(struct link *link)
{
	const struct process *process = process_table_find(link->capture->processes, link->pid);
	if (!process)
		return;
	GHashTableIter each;
	g_hash_table_iter_init(&each, process->threads);
	for (void *thread; g_hash_table_iter_next(&each, NULL, &thread);)
		set_labels(thread, NULL);
}

/* Parts a goroutine's stack from the thread's, where the agent has added one. @copy points into
 * @bytes, which are untrusted. The size in @stack has been checked. Puts the goroutine into
 * @registers, where C code has overwritten it. */
static struct target_memory *open_stack(struct copied_memory *copy, const struct abi_stack *stack,
					const uint8_t *bytes, struct registers *registers)
{
	*copy = (struct copied_memory){ .ranges[0] = { stack->registers.sp, stack->size, bytes } };
	if (stack->size < sizeof(struct abi_goroutine))
		return copied_memory_open(copy);
	uint64_t both = stack->size - sizeof(struct abi_goroutine);
	const struct abi_goroutine *goroutine = (const void *)(bytes + both);
	if (goroutine->seal == abi_goroutine_seal(stack) && goroutine->size <= both) {
		uint64_t own = copy->ranges[0].size = both - goroutine->size;
		copy->ranges[1] =
			(struct memory_range){ goroutine->sp, goroutine->size, bytes + own };
		/* The bounds in the goroutine's record. */
		copy->ranges[2] =
			(struct memory_range){ goroutine->g, 2 * sizeof(uint64_t),
					       (const uint8_t *)&goroutine->stack_bottom };
		copy->ranges[3] =
			(struct memory_range){ goroutine->g + GO_G_SAVED_SP, sizeof(uint64_t),
					       (const uint8_t *)&goroutine->sp };
		registers->values[REGISTER_GO_G] = goroutine->g;
		registers->known &= ~(1ull << REGISTER_GO_G);
	}
	return copied_memory_open(copy);
}

static struct stack *unwind(struct link *link, const struct thread *owner,
			    const struct event *event)
{
	struct registers registers;
	registers_from_agent(&registers, &event->stack->registers);
	struct managed_appendix managed;
	bool has_managed = managed_appendix_read(&managed, event->stack,
						 link->capture->stacks.managed, link->salt);
	link->lacks_names |= managed.lacks_names;
	struct abi_stack native = { event->stack->registers, managed.stack_size };
	struct copied_memory copy;
	struct thread_capture thread = {
		.process = owner->process,
		.tid = owner->tid,
		/* Mappings from procfs are of the same program, and at most one drain younger. */
		.time = link->capture->has_process_records ? event->time : CAPTURED_NOW,
		.registers = &registers,
		.memory =
			open_stack(&copy, &native, (const uint8_t *)(event->stack + 1), &registers),
		.is_in_agent = true,
		.managed = has_managed ? &managed.thread : NULL,
		.managed_frames = managed.frames,
	};
	struct stack *stack = capture_build_stack(link->capture, &thread);
	managed_appendix_clear(&managed);
	return stack;
}

static struct stack *find_stack(struct link *link, struct thread *thread, const struct event *event)
{
	struct stack *stack = unwind(link, thread, event);
	if (link->capture->has_process_records || stack->end != WALK_NO_MAPPING ||
	    clock_now() - link->mappings_read_time < REREADING_INTERVAL)
		return stack;
	stack_unref(stack);
	link->mappings_read_time = clock_now();
	if (link->listener && listener_has_writer(link->listener))
		process_read_mappings(thread->process);
	return unwind(link, thread, event);
}

static void note_unavailable(struct link *link, const struct process *process,
			     const struct event *event)
{
	uint64_t id = event->fields[0];
	if (id >= ABI_EVENT_LIMIT || !event_set_has(&link->selected, id))
		return;
	link->has_told_unavailable = true;
	char reason[512];
	capture_note(link->capture, "no %s events from %s: %s", link->catalogue->types[id]->name,
		     process->name, event_text(event, 1, reason, sizeof(reason)));
}

static size_t deliver_events(struct link *link, const struct run *run, struct thread *own_thread)
{
	struct thread *thread =
		own_thread ?: process_table_thread(link->capture->processes, link->pid, link->pid);
	struct event first;
	run_read(run, link->catalogue, 0, &first);
	unsigned id = first.type->id;
	bool may_relabel = own_thread && !link->doubts_labels;
	if (may_relabel && (id == EVENT_span_begin || id == EVENT_label_set))
		set_labels(thread, labels_after(thread->labels, &first));
	if (id == EVENT_event_unavailable)
		note_unavailable(link, thread->process, &first);
	bool allocates = id == EVENT_native_allocation || id == EVENT_mapping_sample ||
			 id == EVENT_gc_allocation_sample;
	if (allocates && !link->allocator)
		link->allocator = thread_ref(thread);
	if (id == EVENT_mapping_change || id == EVENT_mapping_sample)
		earlier_mappings_deliver(link, thread, run->time);
	if (id == EVENT_mapping_sample)
		earlier_mappings_check(link, &first, run->time);
	code_events_take(link->capture, thread->process, &first);

	g_autoptr(stack) stack = NULL;
	if (first.type->role == EVENT_WITH_STACK && event_set_has(&link->selected, id))
		stack = find_stack(link, thread, &first);
	struct thread_events events = {
		.thread = thread,
		.labels = own_thread ? thread->labels : NULL,
		.stack = stack,
		.run = run,
		.catalogue = link->catalogue,
		.selected = &link->selected,
	};
	struct labels *mapped =
		id == EVENT_mapping_sample ? labels_of_mapping(events.labels) : NULL;
	events.labels = mapped ?: events.labels;
	size_t count = link->capture->sink->take_events(link->capture->sink, &events);
	g_clear_pointer(&mapped, g_rc_box_release);

	/* A span's end still lies within it. */
	if (may_relabel && id == EVENT_span_end)
		set_labels(thread, labels_after(thread->labels, &first));
	return count;
}

size_t link_deliver(struct link *link, const struct run *run)
{
	if (!link_check_target(link))
		return 0;
	/* Without the kernel's records, a new agent may be the only sign of an exec. */
	if (!link->has_delivered)
		clear_labels(link);
	link->has_delivered = true;
	if (run->kind == RUN_DOUBT) {
		link->doubts_labels = true;
		clear_labels(link);
	} else if (run->kind == RUN_TRUST) {
		link->doubts_labels = false;
	} else if (run->kind == RUN_CONTEXT) {
		/* What an agent left behind says nothing of the program after an exec. */
		bool holds = !link->doubts_labels &&
			     (run->time == link->start_time ||
			      (link->listener && listener_has_writer(link->listener)));
		struct thread *thread = holds ? find_thread(link, run) : NULL;
		if (thread)
			set_labels(thread, labels_of_context((const void *)run->words));
	} else {
		return deliver_events(link, run, find_thread(link, run));
	}
	return 0;
}
