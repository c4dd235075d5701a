/* Labels and spans. Each change is made in private, mirrored for late listeners, and then raised.
 * The events say what holds, not what changed, so a reader may apply one that it has seen. */
#include "agent/core/context.h"

#include <string.h>

#include "agent/core/chunks.h"
#include "agent/core/memory.h"

static _Atomic bool contexts_taken[ABI_CONTEXT_COUNT];
static _Atomic uint32_t slots_used;

static void raise_to(_Atomic uint32_t *value, uint32_t floor)
{
	uint32_t old = atomic_load(value);
	while (old < floor && !atomic_compare_exchange_weak(value, &old, floor))
		;
}

static struct abi_context *take_context(uint32_t tid, uint32_t *index)
{
	for (uint32_t i = 0; i < ABI_CONTEXT_COUNT; i++) {
		if (atomic_load_explicit(&contexts_taken[i], memory_order_relaxed) ||
		    atomic_exchange(&contexts_taken[i], true))
			continue;
		raise_to(&slots_used, i + 1);
		struct abi_context *contexts =
			(void *)memory_reach(PART_CONTEXTS, (i + 1) * sizeof(*contexts));
		if (!contexts) {
			atomic_store(&contexts_taken[i], false);
			break;
		}
		raise_to(&agent.control->header.contexts_used, i + 1);
		atomic_store(&contexts[i].tid, tid);
		*index = i;
		return &contexts[i];
	}
	atomic_fetch_add(&agent.control->header.state_dropped, 1);
	return NULL;
}

/* Returns the mirror to write to, or NULL. Changes nest when a signal handler makes one. */
static struct abi_context *change_begin(struct thread *thread)
{
	thread->changing++;
	if (unlikely(!thread->sought_shared)) {
		thread->sought_shared = true;
		thread->shared = take_context(thread->tid, &thread->shared_index);
	}
	atomic_signal_fence(memory_order_seq_cst);
	return thread->shared;
}

static void change_end(struct thread *thread, struct abi_context *shared)
{
	/* A full barrier, like abi_listen(): a new listener sees the change, or the raise sees it.
	 */
	if (shared)
		atomic_store(&shared->depth, thread->depth);
	thread->changing--;
}

static void mirror_labels(struct abi_context *shared, unsigned first, unsigned count,
			  const struct abi_label *labels)
{
	/* These pair with the reader's checks around its copy. */
	atomic_fetch_add(&shared->changing, 1);
	memcpy(&shared->labels[first], labels, count * sizeof(*labels));
	atomic_fetch_add(&shared->version, 1);
	atomic_fetch_sub(&shared->changing, 1);
}

void context_release(struct thread *thread)
{
	struct abi_context *shared = thread->shared;
	if (!shared)
		return;
	static const struct abi_label none[ABI_LABEL_LIMIT];
	atomic_store(&shared->tid, 0);
	atomic_store(&shared->depth, 0);
	mirror_labels(shared, 0, ABI_LABEL_LIMIT, none);
	atomic_store(&contexts_taken[thread->shared_index], false);
}

static void mirror_all(struct abi_context *shared, const struct thread *thread)
{
	mirror_labels(shared, 0, ABI_LABEL_LIMIT, thread->labels);
	memcpy(shared->spans, thread->spans, sizeof(shared->spans));
	atomic_store(&shared->depth, thread->depth);
}

void context_inherit(void)
{
	memset(contexts_taken, 0, atomic_exchange(&slots_used, 0));
	struct thread *thread = current_thread;
	if (!thread || !thread->sought_shared)
		return;
	/* A recording may look only after the child has changed its labels, or has exited. */
	struct abi_context *inheritance = take_context(0, &thread->shared_index);
	mirror_all(inheritance, thread);
	inheritance->heir = thread->tid;
	mirror_all(thread->shared = take_context(thread->tid, &thread->shared_index), thread);
}

/* Text that is cut ends in dots, and never within a UTF-8 character. */
static void copy_text(char *to, size_t size, const char *text)
{
	static const char dots[] = "...";
	if (!text) {
		*to = '\0';
		return;
	}
	size_t length = strnlen(text, size);
	if (length < size) {
		memcpy(to, text, length);
		to[length] = '\0';
		return;
	}
	length = size - sizeof(dots);
	for (int i = 0; i < 3 && (text[length] & 0xc0) == 0x80; i++)
		length--;
	memcpy(to, text, length);
	memcpy(to + length, dots, sizeof(dots));
}

/* The calling thread's state. Without one, @event is counted as lost. */
static struct thread *thread_for(unsigned event)
{
	if (!chunks_are_ready(event))
		return NULL;
	struct thread *thread = thread_get();
	if (!thread)
		chunks_count_loss(agent_listeners_of(event), event, ABI_LOSS_NO_MEMORY);
	return thread;
}

static void count_past_limit(unsigned event)
{
	chunks_count_loss(agent_listeners_of(event), event, ABI_LOSS_CONTEXT_LIMIT);
}

void profd_span_begin(const char *name)
{
	struct thread *thread = thread_for(PROFD_ID_span_begin);
	if (!thread)
		return;
	struct abi_context *shared = change_begin(thread);
	/* The depth rises first, so that a signal handler's span goes above it. */
	uint32_t index = thread->depth++;
	atomic_signal_fence(memory_order_seq_cst);
	if (index < ABI_SPAN_LIMIT) {
		copy_text(thread->spans[index].name, sizeof(thread->spans[index].name), name);
		if (shared)
			shared->spans[index] = thread->spans[index];
	}
	change_end(thread, shared);

	if (index < ABI_SPAN_LIMIT) {
		PROFD_RAISE(span_begin, thread->spans[index].name, index + 1);
		thread->span_starts[index] = agent_stamp();
	} else {
		count_past_limit(PROFD_ID_span_begin);
	}
	thread_put(thread);
}

static void end_span(struct thread *thread)
{
	uint32_t index = thread->depth - 1;
	/* Copied, since a signal handler may reuse the entry once it is given up. */
	struct abi_span span;
	uint64_t start = 0;
	if (index < ABI_SPAN_LIMIT) {
		span = thread->spans[index];
		start = thread->span_starts[index];
	}
	struct abi_context *shared = change_begin(thread);
	thread->depth = index;
	change_end(thread, shared);

	if (index < ABI_SPAN_LIMIT)
		PROFD_RAISE(span_end, span.name, index + 1, agent_stamp() - start);
	else
		count_past_limit(PROFD_ID_span_end);
}

void profd_span_end(void)
{
	struct thread *thread = thread_for(PROFD_ID_span_end);
	if (!thread)
		return;
	if (thread->depth)
		end_span(thread);
	thread_put(thread);
}

static int find_label(struct thread *thread, const char *key)
{
	for (uint32_t rest = atomic_load(&thread->labels_used); rest; rest &= rest - 1)
		if (strcmp(thread->labels[__builtin_ctz(rest)].key, key) == 0)
			return __builtin_ctz(rest);
	return -1;
}

static int take_label(struct thread *thread)
{
	uint32_t used = atomic_load(&thread->labels_used);
	int index;
	do {
		index = __builtin_ctz(~used);
		if (index >= ABI_LABEL_LIMIT)
			return -1;
	} while (!atomic_compare_exchange_weak(&thread->labels_used, &used, used | 1U << index));
	return index;
}

static void store_label(struct thread *thread, int index, const struct abi_label *label)
{
	static const struct abi_label unused;
	const struct abi_label *stored = label->value[0] ? label : &unused;
	struct abi_context *shared = change_begin(thread);
	thread->labels[index] = *stored;
	if (shared)
		mirror_labels(shared, index, 1, stored);
	if (stored == &unused)
		atomic_fetch_and(&thread->labels_used, ~(1U << index));
	change_end(thread, shared);
}

void profd_label_set(const char *key, const char *value)
{
	struct thread *thread = key && *key ? thread_for(PROFD_ID_label_set) : NULL;
	if (!thread)
		return;
	struct abi_label label = { 0 };
	copy_text(label.key, sizeof(label.key), key);
	copy_text(label.value, sizeof(label.value), value);

	int index = find_label(thread, label.key);
	if (index < 0 && label.value[0])
		index = take_label(thread);
	if (index >= 0)
		store_label(thread, index, &label);
	if (index >= 0 || !label.value[0])
		PROFD_RAISE(label_set, label.key, label.value);
	else
		count_past_limit(PROFD_ID_label_set);
	thread_put(thread);
}
