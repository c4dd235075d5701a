/* Finds room for a writer without a lock, and decides what happens when there is none. */
#include "agent/core/chunks.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/core/memory.h"
#include "agent/core/record.h"
#include "agent/core/sandbox.h"

#define NO_UNIT UINT32_MAX
/* How long a lossless writer waits for a reader that makes no room. */
#define PATIENCE NANOSECONDS_PER_SECOND
/* Waking costs as much as a thousand events, so its naps grow, but not past this many in one. */
#define LONGEST_NAP 16
/* A thread that fills a chunk this soon gets a larger one, and so needs fewer. On either of the
 * agent's clocks, it is a few milliseconds. */
#define BUSY_FILLING_TIME 10000000
#define BUSY_CHUNK_UNITS 8

/* What writers have learnt of a reader. Both hold a moment(), and so lapse by themselves
 * as soon as it makes room. */
static struct watch {
	_Atomic uint64_t found_full;
	_Atomic uint64_t gave_up;
} watches[ABI_LISTENER_COUNT];

/* Never 0. Pairs with the reader's rise of `progress`, which follows its freeing of units. */
static uint64_t moment(struct abi_listener *listener)
{
	return UINT64_C(1) << 32 | atomic_load_explicit(&listener->progress, memory_order_acquire);
}

void chunks_forget(void)
{
	memset(watches, 0, sizeof(watches));
}

void chunks_count_loss(unsigned listeners, unsigned event, enum abi_loss cause)
{
	bool is_state = shape_is_kept(&shapes[event]) || event == PROFD_ID_span_begin ||
			event == PROFD_ID_span_end || event == PROFD_ID_label_set;
	for (; listeners; listeners &= listeners - 1) {
		struct abi_listener *listener = &agent.control->listeners[__builtin_ctz(listeners)];
		atomic_fetch_add_explicit(&listener->lost[cause], 1, memory_order_relaxed);
		uint64_t none = 0;
		if (is_state && cause != ABI_LOSS_CONTEXT_LIMIT && atomic_load(agent.is_own))
			atomic_compare_exchange_strong(&listener->state_lost_at, &none,
						       agent_stamp());
	}
}

/* A signal handler that comes between these steps finds the lane whole, or without a chunk. */
void lane_close(struct lane *lane)
{
	_Atomic uint8_t *unit = lane->unit ? atomic_exchange(&lane->unit, NULL) : NULL;
	lane->end = NULL;
	/* Pairs with the reader's scan: who sees this sees the chunk's last size. */
	if (unit)
		atomic_store_explicit(unit, ABI_UNIT_CLOSED, memory_order_release);
}

void lane_disown(struct lane *lane)
{
	lane->end = NULL;
	lane->unit = NULL;
}

static bool free_if_dead(unsigned index)
{
	struct abi_listener *listener = &agent.control->listeners[index];
	uint32_t life = atomic_load(&listener->life);
	if (!(life & FUTEX_OWNER_DIED) ||
	    !atomic_compare_exchange_strong(&listener->life, &life, ABI_LIFE_CLEARING))
		return false;
	abi_listen(agent.control, index, NULL);
	atomic_store(&listener->phase, ABI_PHASE_NONE);
	/* The first view is small, and not worth a system call. */
	struct view area = memory_view(NULL, PART_FIRST_AREA + index);
	if (area.size > FIRST_AREA_VIEW)
		system_call(SYS_madvise, area.start, area.size, MADV_REMOVE);
	atomic_store(&listener->life, 0);
	return true;
}

void profd_drop_dead_listeners(void)
{
	if (!agent_ready())
		return;
	/* Reading a hole would fill it, and slots are taken from the first on. */
	const struct abi_listener *listeners = agent.control->listeners;
	for (unsigned i = 0; i < ABI_LISTENER_COUNT && atomic_load(&listeners[i].session); i++)
		free_if_dead(i);
}

static bool take_units(_Atomic uint8_t *units, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		uint8_t expected = ABI_UNIT_FREE;
		/* Pairs with the reader's freeing: it has finished with the unit's bytes. */
		if (atomic_compare_exchange_strong(&units[i], &expected,
						   i ? ABI_UNIT_TAIL : ABI_UNIT_TAKEN))
			continue;
		while (i--)
			atomic_store(&units[i], ABI_UNIT_FREE);
		return false;
	}
	return true;
}

static bool has_zero_byte(uint64_t word)
{
	return (word - UINT64_C(0x0101010101010101)) & ~word & UINT64_C(0x8080808080808080);
}

/* The lowest units come first, so memory stays as small and as warm as the reader allows. */
static uint32_t find_units(struct abi_listener *listener, uint32_t count, uint32_t ceiling)
{
	uint32_t limit = atomic_load_explicit(&listener->unit_limit, memory_order_relaxed);
	if (limit > ceiling)
		limit = ceiling;
	uint32_t free_run = 0;
	for (uint32_t unit = 0; unit < limit; unit++) {
		if (unit % 8 == 0 &&
		    !has_zero_byte(atomic_load_explicit(&listener->unit_words[unit / 8],
							memory_order_relaxed))) {
			unit += 7;
			free_run = 0;
		} else if (atomic_load_explicit(&listener->units[unit], memory_order_relaxed)) {
			free_run = 0;
		} else if (++free_run == count) {
			if (take_units(&listener->units[unit + 1 - count], count))
				return unit + 1 - count;
			free_run = 0;
		}
	}
	return NO_UNIT;
}

/* Only the newest of a thread's chunks takes records, so tickets give the order of its events.
 * The chunk of an interrupted raise stays open, for that raise to finish. */
static void retire_lanes(struct thread *thread, struct level *level, unsigned index)
{
	for (struct level *other = thread->levels; other < thread->levels + NESTING_LIMIT; other++)
		if (other < level)
			other->lanes[index].end = NULL;
		else
			lane_close(&other->lanes[index]);
}

static uint32_t mapped_units(unsigned index)
{
	return memory_view(NULL, PART_FIRST_AREA + index).size / ABI_UNIT_SIZE;
}

/* Maps more of the area only once all that is mapped is in use. */
static uint32_t find_or_map_units(unsigned index, uint32_t count)
{
	struct abi_listener *listener = &agent.control->listeners[index];
	for (;;) {
		uint32_t mapped = mapped_units(index), unit = find_units(listener, count, mapped);
		if (unit != NO_UNIT || mapped >= listener->unit_limit ||
		    !memory_grow(PART_FIRST_AREA + index, -1))
			return unit;
	}
}

static bool open_chunk(struct lane *lane, uint32_t tid, unsigned index, uint32_t count,
		       bool is_busy)
{
	struct abi_listener *listener = &agent.control->listeners[index];
	uint32_t unit = NO_UNIT, mapped = mapped_units(index);
	/* A thread keeps its chunk while it sleeps, so most units are spared for small ones. */
	if (is_busy && count < BUSY_CHUNK_UNITS)
		unit = find_units(listener, BUSY_CHUNK_UNITS,
				  mapped < agent.unit_count ? mapped / 2 : mapped / 8);
	if (unit != NO_UNIT)
		count = BUSY_CHUNK_UNITS;
	else
		unit = find_or_map_units(index, count);
	struct view area = memory_view(NULL, PART_FIRST_AREA + index);
	/* A signal handler may have forked since, which leaves the child a short view again. */
	if (unit == NO_UNIT || abi_area_size(unit + count) > area.size ||
	    listener != &agent.control->listeners[index])
		return false;
	struct abi_chunk *chunk = (struct abi_chunk *)(area.start + abi_area_size(unit));
	atomic_store_explicit(&chunk->used, 0, memory_order_relaxed);
	chunk->session = lane->session = atomic_load(&listener->session);
	chunk->tid = tid;
	lane->present_session = &listener->session;
	lane->chunk = chunk;
	lane->cursor = (uint8_t *)(chunk + 1);
	lane->unit = &listener->units[unit];
	/* Pairs with the reader's scan: who sees this ticket sees the thread's earlier chunks. */
	chunk->ticket = atomic_fetch_add(&listener->tickets, 1);
	atomic_store_explicit(&listener->units[unit], ABI_UNIT_OPEN, memory_order_release);
	/* Last, for a handler may leave by siglongjmp() at any step. */
	atomic_signal_fence(memory_order_seq_cst);
	lane->end = (uint8_t *)chunk + abi_area_size(count);
	return true;
}

/* Returns whether the thread is busy. */
static bool note_renewal(struct thread *thread)
{
	uint64_t last = thread->renewal_time;
	thread->renewal_time = agent_stamp();
	return thread->renewal_time - last < BUSY_FILLING_TIME;
}

/* Returns the record's stamp, or 0 and the cause. */
static uint64_t try_renew(struct thread *thread, struct level *level, unsigned index, size_t size,
			  enum abi_loss *cause)
{
	uint32_t count = (sizeof(struct abi_chunk) + size + ABI_UNIT_SIZE - 1) / ABI_UNIT_SIZE;
	struct lane *lane = &level->lanes[index];
	uint64_t seen = moment(&agent.control->listeners[index]);
	*cause = count > agent.unit_count ? ABI_LOSS_TOO_LARGE : ABI_LOSS_FULL;
	if (free_if_dead(index) || *cause == ABI_LOSS_TOO_LARGE ||
	    (atomic_load(&watches[index].found_full) == seen && !lane->end))
		return 0;

	/* If a signal handler takes a chunk meanwhile, this one may not be the thread's newest. */
	for (;;) {
		uint32_t renewal = ++thread->renewals[index];
		retire_lanes(thread, level, index);
		bool is_open = open_chunk(lane, thread->tid, index, count, note_renewal(thread));
		uint64_t stamp = agent_stamp();
		if (renewal != thread->renewals[index])
			continue;
		if (is_open)
			return stamp;
		if (!mapped_units(index))
			*cause = sandbox_allows(SYS_mremap, NULL) ? ABI_LOSS_NO_MEMORY
								  : ABI_LOSS_SANDBOX;
		else if (count == 1)
			atomic_store(&watches[index].found_full, seen);
		return 0;
	}
}

/* True once the reader has made room. */
static bool wait_for_reader(unsigned index, unsigned event, uint64_t seen)
{
	struct abi_listener *listener = &agent.control->listeners[index];
	if (!(listener->settings.flags & ABI_LOSSLESS))
		return false;
	uint64_t deadline = clock_nanoseconds(CLOCK_MONOTONIC) + PATIENCE;
	for (unsigned length = 1; moment(listener) == seen; length += length < LONGEST_NAP) {
		if (atomic_load(&watches[index].gave_up) == seen ||
		    !(agent_listeners_of(event) >> index & 1))
			return false;
		if (clock_nanoseconds(CLOCK_MONOTONIC) > deadline)
			atomic_store(&watches[index].gave_up, seen);
		system_nap(length);
		free_if_dead(index);
	}
	return true;
}

uint64_t lane_renew(struct thread *thread, struct level *level, unsigned listener, unsigned event,
		    size_t size)
{
	const _Atomic uint32_t *session = &agent.control->listeners[listener].session;
	uint32_t first_session = atomic_load(session);
	enum abi_loss cause;
	uint64_t seen;
	do {
		seen = moment(&agent.control->listeners[listener]);
		uint64_t stamp = try_renew(thread, level, listener, size, &cause);
		if (stamp)
			return stamp;
	} while (cause == ABI_LOSS_FULL && wait_for_reader(listener, event, seen));
	/* A recording that took the slot over during the wait has missed nothing. */
	if (atomic_load(session) == first_session)
		chunks_count_loss(1U << listener, event, cause);
	return 0;
}
