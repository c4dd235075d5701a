/* The memory that an agent shares with its recordings. docs/agent.md explains the protocol.
 *
 * Agents outlive profd upgrades, so nothing here ever moves. New things take reserved space, where
 * zero must mean "absent". Neither side trusts what it reads here.
 *
 * The memfd holds struct abi_control, then one area of `unit_count` units for each listener. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/abi/crash.h"
#include "agent/arch/abi.h"

#define ABI_MEMFD_NAME "profd-agent"
#define ABI_MAGIC 0x31676164666f7270 /* "profdag1" */
/* Rises only with a change that an older reader would misread. */
#define ABI_VERSION 1

#define ABI_EVENT_LIMIT 1024
#define ABI_FIELD_LIMIT 6
#define ABI_LISTENER_COUNT 7
#define ABI_UNIT_SIZE 16384
#define ABI_UNIT_LIMIT 8192
#define ABI_CONTEXT_COUNT 2048
#define ABI_STATE_SIZE (16 << 20)

/* An open file description's lock on byte N of the memfd holds listener N's slot, and the kernel
 * drops it when its holder dies. The agent holds this byte for as long as it maps the memory. */
#define ABI_OWNER_LOCK 64

/* Records */

/* A record is whole 64-bit words:
 *   its stamp's low 52 bits above its event's id;
 *   one for each field, which for text or an array is its size in bytes;
 *   the bytes of each of those, padded;
 *   for the role `stack`, a struct abi_stack and its bytes. */
#define ABI_STAMP_SHIFT 12
#define ABI_TEXT_LIMIT 4096
#define ABI_RECORD_LIMIT (2 << 20)
#define ABI_STACK_LIMIT (1 << 20)

struct abi_stack {
	struct abi_registers registers;
	/* Of the bytes that follow, which lay at registers.sp. A multiple of 8. */
	uint64_t size;
};

/* C code that Go has called runs on another stack than the goroutine. There a stack's bytes go on
 * with the goroutine's, and end in this. A reader that does not know it never looks so far. */
struct abi_goroutine {
	/* Where Go has its record of the goroutine, and that record's first words. */
	uint64_t g, stack_bottom, stack_top;
	/* Of the goroutine's bytes, which lie just before. The size is a multiple of 8. */
	uint64_t sp, size;
	uint64_t seal;
};

/* No plain stack ends in this word, which depends on where it lies. */
static inline uint64_t abi_goroutine_seal(const struct abi_stack *stack)
{
	return UINT64_C(0x8d3f6b1c95e7a249) ^ stack->registers.sp ^ stack->size << 40;
}

static inline uint64_t abi_padded(uint64_t size)
{
	return (size + 7) & ~UINT64_C(7);
}

/* Chunks */

/* A chunk is a unit and the ABI_UNIT_TAIL units behind it. One thread takes it, appends records and
 * closes it; only then does the reader free it, last unit first. So no memory is reused under a
 * writer, however long it sleeps and however many recordings come and go. */
enum abi_unit {
	ABI_UNIT_FREE,
	/* Taken, but its header is not written yet. */
	ABI_UNIT_TAKEN,
	ABI_UNIT_OPEN,
	ABI_UNIT_CLOSED,
	ABI_UNIT_TAIL,
};

struct abi_chunk {
	/* The bytes of whole records behind this header. The writer stores it last. */
	_Atomic uint32_t used;
	/* A chunk of another session than the reader's is only waiting to be freed. */
	uint32_t session;
	/* From abi_listener.tickets: the order of one thread's chunks. */
	uint64_t ticket;
	/* In the process's own pid namespace. */
	uint32_t tid;
	uint32_t reserved[11];
};

/* Listeners */

enum abi_phase {
	ABI_PHASE_NONE,
	/* The agent has set the slot up, and its announcement is on the way. */
	ABI_PHASE_STARTING,
	ABI_PHASE_ATTACHING,
	ABI_PHASE_ACTIVE,
	ABI_PHASE_DETACHING,
};

enum abi_loss {
	ABI_LOSS_FULL,
	ABI_LOSS_NO_MEMORY,
	ABI_LOSS_TOO_LARGE,
	ABI_LOSS_NESTED,
	ABI_LOSS_CONTEXT_LIMIT,
	ABI_LOSS_SANDBOX,
	ABI_LOSS_LIMIT = 15,
};

#define ABI_LOSSLESS 1
#define ABI_CRASH_REPORTS 2
/* An injected agent is to keep the program's calls routed; see routing.h. */
#define ABI_ROUTES 4

/* What a recording asks for. Led by its size: a field beyond it counts as zero. */
struct abi_settings {
	uint32_t size;
	uint32_t flags;
	uint64_t allocation_interval;
	/* The most bytes of stack for one event. */
	uint32_t stack_limit;
	/* How many units may wait for the reader. */
	uint32_t unit_budget;
	/* The abstract socket on which new processes announce themselves, or "", and its owner. */
	uint32_t socket_uid;
	char socket_name[36];
	/* A bit for each event. */
	uint8_t events[ABI_EVENT_LIMIT / 8];
	/* With ABI_CRASH_REPORTS: the recording's pid, and the inode of its pid namespace. */
	uint32_t pid;
	uint32_t pid_namespace;
	/* The most frames of a runtime for one event; see managed.h. */
	uint32_t managed_depth;
	uint32_t reserved;
};

/* Settings in hexadecimal, with commas between those of several recordings. */
#define ABI_ENVIRONMENT "PROFD_AGENT_LISTENERS"
/* How many of the seccomp filters that a program starts with are known to allow the agent. */
#define ABI_TRUSTED_FILTERS_VARIABLE "PROFD_TRUSTED_FILTERS"

/* The one message on that socket. It carries a descriptor of the memfd. */
struct abi_announcement {
	uint32_t size;
	/* The slot whose lock the descriptor holds, or -1. */
	int32_t listener;
};

#define ABI_LIFE_CLEARING 0x80000000

struct abi_listener {
	/* Written by the holder of the slot. */
	_Atomic uint32_t phase;
	_Atomic uint32_t session;
	/* Writers take only units below this. */
	_Atomic uint32_t unit_limit;
	/* Rises when the reader may have forgotten functions, so that they are sent again. */
	_Atomic uint32_t names_epoch;
	union {
		struct {
			/* A robust futex of the holder's, in which the kernel sets
			 * FUTEX_OWNER_DIED. The agent swaps that for ABI_LIFE_CLEARING while it
			 * frees the slot, and no recording takes it meanwhile. */
			_Atomic uint32_t life;
			/* Rises to have an injected agent review its routing. */
			_Atomic uint32_t reviews_asked;
		};
		/* Each routed call reads both at once. */
		_Atomic uint64_t gate_word;
	};
	uint32_t reserved_1[10];
	/* Rises whenever the reader has made room. */
	_Atomic uint32_t progress;
	uint32_t reserved_2[15];

	/* Written by the agent. */
	_Atomic uint64_t tickets;
	uint64_t reserved_3[7];
	/* Never reset. */
	_Atomic uint64_t lost[ABI_LOSS_LIMIT];
	/* The stamp of the first label, span or kept event lost since the reader cleared this. */
	_Atomic uint64_t state_lost_at;
	uint8_t reserved_4[704];

	union {
		struct abi_settings settings;
		uint8_t settings_space[7168];
	};
	/* An enum abi_unit each. Writers search them eight at a time. */
	union {
		_Atomic uint8_t units[ABI_UNIT_LIMIT];
		_Atomic uint64_t unit_words[ABI_UNIT_LIMIT / 8];
	};
};

/* What exists, for a late listener */

#define ABI_LABEL_LIMIT 16
#define ABI_SPAN_LIMIT 30

/* Text ends with a zero. An empty value marks an unused label. */
struct abi_label {
	char key[32];
	char value[96];
};

struct abi_span {
	char name[64];
};

/* One thread's labels and spans. A copy of the labels is whole if `changing` was 0 and `version`
 * did not move. Spans need no such check: the event of one that changes follows, and mends it. */
struct abi_context {
	/* 0 while the context is unused. */
	_Atomic uint32_t tid;
	_Atomic uint32_t changing;
	_Atomic uint32_t version;
	_Atomic uint32_t depth;
	/* Only in a child's first context, which has no tid and never changes: the thread that
	 * began with these labels and spans. */
	uint32_t heir;
	uint32_t reserved[27];
	struct abi_label labels[ABI_LABEL_LIMIT];
	struct abi_span spans[ABI_SPAN_LIMIT];
};

#define ABI_CELL_SIZE 64

/* The state table is a row of cells. Each holds the record of one kept event, or nothing. */
struct abi_cell {
	/* Odd while the cell changes. */
	_Atomic uint32_t version;
	/* With this header; a multiple of ABI_CELL_SIZE that never changes. */
	uint32_t capacity;
	/* Of the record; 0 for none. */
	uint32_t size;
	uint32_t tid;
	uint64_t stamp;
};

/* The whole */

/* A dormant agent draws its points at this interval too, so that a recording finds them ready. */
#define ABI_DEFAULT_ALLOCATION_INTERVAL (512 << 10)

enum abi_clock { ABI_CLOCK_MONOTONIC, ABI_CLOCK_CYCLES };

/* What the agent has had to leave out. Each is a bit. */
enum abi_notice {
	ABI_NOTICE_SANITIZER = 1,
	ABI_NOTICE_CRASHES_OFF = 2,
	ABI_NOTICE_CHILD_UNHEARD = 4,
	ABI_NOTICE_CHILD_FOREIGN = 8,
	ABI_NOTICE_CHILD_CUT_OFF = 16,
	ABI_NOTICE_CHILD_SANDBOXED = 32,
	ABI_NOTICE_CHILD_LIMITED = 64,
	ABI_NOTICE_CHILD_STATIC = 128,
	/* It matters only once the program has a child, which the agent cannot see. */
	ABI_NOTICE_CHILDREN_OF_GO = 256,
	ABI_NOTICE_CALLS_UNSEEN = 1024,
	ABI_NOTICE_NAMESPACE = 2048,
	ABI_NOTICE_MANY_WAITERS = 4096,
	ABI_NOTICE_LATE_ALLOCATOR = 8192,
	ABI_NOTICE_ARENA_RESET = 16384,
	ABI_NOTICE_THROWS_UNSEEN = 32768,
	ABI_NOTICE_CONDITIONS_UNKNOWN = 65536,
	ABI_NOTICE_PYTHON_ARENAS = 1 << 17,
	ABI_NOTICE_PYTHON_HEAP_UNSEEN = 1 << 18,
	ABI_NOTICE_SHARED_CONDITION = 1 << 19,
	ABI_NOTICE_IGNORED_SIGNAL = 1 << 20,
	ABI_NOTICE_ADDRESS_TAKEN = 1 << 24,
	ABI_NOTICE_SLOTS_MISSED = 1 << 25,
	ABI_NOTICE_LATE_RUNTIME = 1 << 26,
	ABI_NOTICE_FREES_UNROUTED = 1 << 27,
};

struct abi_header {
	/* Stored last. */
	_Atomic uint64_t magic;
	uint32_t version;
	uint32_t machine;
	/* In the process's own pid namespace. */
	uint32_t pid;
	uint32_t clock;
	uint32_t unit_count;
	uint32_t schema_size;
	/* How much of `contexts` and `state` was ever used. */
	_Atomic uint32_t contexts_used;
	_Atomic uint32_t state_used;
	/* Kept events, and threads' contexts, that found no room. */
	_Atomic uint64_t state_dropped;
	/* The stamp at which this memory was made. */
	uint64_t started;
	/* Set once all announcements are sent, so that none is attached to twice. */
	_Atomic uint64_t has_announced;
	/* A recording that is about to end raises `closings_asked`, a futex, and waits until
	 * `closings_answered` has caught up; but only if the process has set `answers_closings`. */
	_Atomic uint32_t answers_closings, closings_asked, closings_answered;
	/* Of enum abi_notice. */
	_Atomic uint32_t notices;
	/* One more than the number of seccomp filters that the agent knows of. A recording that
	 * finds more sets `sandbox_is_unknown`, after which the agent makes no system call. */
	_Atomic uint32_t known_filters, sandbox_is_unknown;
	/* An enum abi_routing. */
	_Atomic uint32_t routing;
	uint32_t reserved_word;
	uint8_t reserved[ABI_PAGE_SIZE - 96];
};

/* Set in abi_control.listeners_of for the roles `keep` and `forget`. */
#define ABI_KEPT_BIT 0x80

struct abi_control {
	struct abi_header header;
	/* For each event, a bit for each listener. Bits, unlike counts, can be cleared for a
	 * recording that died half-way through setting them. */
	_Atomic uint8_t listeners_of[ABI_PAGE_SIZE];
	/* A line for each event: "ID NAME GROUP ROLE TYPE:FIELD...". */
	char schema[136 << 10];
	struct abi_listener listeners[ABI_LISTENER_COUNT];
	struct abi_crash crash;
	/* For regions that the header will announce. */
	uint8_t reserved[(776 << 10) - 2 * ABI_PAGE_SIZE - sizeof(struct abi_crash)];
	struct abi_context contexts[ABI_CONTEXT_COUNT];
	uint8_t state[ABI_STATE_SIZE];
};

_Static_assert(sizeof(struct abi_stack) == sizeof(struct abi_registers) + 8,
	       "the layout is frozen");
_Static_assert(sizeof(struct abi_goroutine) == 48, "the layout is frozen");
_Static_assert(sizeof(struct abi_chunk) == 64, "the layout is frozen");
_Static_assert(offsetof(struct abi_settings, events) == 64, "the layout is frozen");
_Static_assert(offsetof(struct abi_listener, settings) == 1024, "the layout is frozen");
_Static_assert(sizeof(struct abi_listener) == 16384, "the layout is frozen");
_Static_assert(sizeof(struct abi_context) == 4096, "the layout is frozen");
_Static_assert(sizeof(struct abi_cell) == 24, "the layout is frozen");
_Static_assert(offsetof(struct abi_control, listeners_of) == ABI_PAGE_SIZE, "the layout is frozen");
_Static_assert(offsetof(struct abi_control, contexts) == 1 << 20, "the layout is frozen");
_Static_assert(sizeof(struct abi_control) == 25 << 20, "the layout is frozen");

static inline uint64_t abi_area_size(uint32_t unit_count)
{
	return (uint64_t)unit_count * ABI_UNIT_SIZE;
}

/* Given ABI_LISTENER_COUNT, the size of the memfd. */
static inline uint64_t abi_area_offset(uint32_t unit_count, unsigned listener)
{
	return sizeof(struct abi_control) + listener * abi_area_size(unit_count);
}

static inline bool abi_wants(const struct abi_settings *settings, unsigned event)
{
	return settings->events[event / 8] >> event % 8 & 1;
}

/* Makes @listener listen to the events of @settings, or to none if that is NULL. */
static inline void abi_listen(struct abi_control *control, unsigned listener,
			      const struct abi_settings *settings)
{
	uint8_t bit = 1 << listener;
	for (unsigned event = 0; event < ABI_EVENT_LIMIT; event++) {
		_Atomic uint8_t *listeners = &control->listeners_of[event];
		if (settings && abi_wants(settings, event))
			atomic_fetch_or(listeners, bit);
		else if (atomic_load_explicit(listeners, memory_order_relaxed) & bit)
			atomic_fetch_and(listeners, (uint8_t)~bit);
	}
}

/* Copies @size bytes, a multiple of 8, that the other side may use meanwhile: the caller checks a
 * version afterwards. The race is meant, so ThreadSanitizer is not told. */
__attribute__((no_sanitize("thread"))) static inline void
abi_copy_racing(void *to, const void *from, size_t size)
{
	typedef uint64_t __attribute__((may_alias)) word;
	for (size_t i = 0; i < size / 8; i++)
		((word *)to)[i] = ((const volatile word *)from)[i];
	/* Keeps these loads before that check. */
	atomic_thread_fence(memory_order_acquire);
}

#define ABI_CELL_LIMIT 32768

/* Copies the cell at @offset in the @size bytes of a state table into @to, which has room for
 * ABI_CELL_LIMIT bytes. A cell that is changing comes out empty: its writer has yet to look for
 * listeners. False for a false cell. */
static inline bool abi_copy_cell(uint8_t *state, size_t size, uint32_t offset, struct abi_cell *to)
{
	struct abi_cell *cell = (struct abi_cell *)(state + offset);
	/* Pairs with the last store of a change to the cell. */
	uint32_t version = atomic_load(&cell->version);
	abi_copy_racing(to, cell, sizeof(*to));
	if (!to->capacity || to->capacity % ABI_CELL_SIZE || to->capacity > ABI_CELL_LIMIT ||
	    to->capacity > size - offset)
		return false;
	if (to->size % 8 || to->size > to->capacity - sizeof(*to))
		to->size = 0;
	abi_copy_racing(to + 1, cell + 1, to->size);
	if (version % 2 || atomic_load(&cell->version) != version)
		to->size = 0;
	return true;
}
