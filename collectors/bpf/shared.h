/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs and the host both know: settings, rule tables and records. */
#pragma once

#include "arch/go_step.h"
#include "arch/kernel.h"
#include "collectors/bpf/address_rules.h"
#include "collectors/bpf/hit_shared.h"
#include "collectors/memory_sizes.h"
#include "collectors/origin.h"
#include "collectors/waker.h"
#include "collectors/wall/wait_call.h"
#include "stacks/runtimes/engine/code.h"
#include "stacks/runtimes/python/layout.h"
#include "stacks/unwind/rule.h"

/* Stacks are read in pieces of this size, none of which spans two pages. */
#define STACK_PAGE SMALLEST_PAGE
#define DEEPEST_KERNEL_STACK 127
#define DEEPEST_STACK 8192
#define MOST_COPIES 16
/* In nanoseconds; less than the shortest period. */
#define GAP_UNIT 16384
#define HIGHEST_PID (1u << 22)
/* Threads whose tids differ by a multiple of this share a mark, and are unwound at each poll. */
#define POLL_MARKS (1u << 16)
#define MOST_UPLOADED_PROCESSES 4096
/* Functions whose identities share a mark are sent again in turns. */
#define SENT_CODES (1u << 15)

enum filter_kind { FILTER_BY_PID, FILTER_BY_CGROUP, FILTER_NOTHING };

/* Fixed before the programs load, so the verifier drops the code that they rule out. */
struct sampler_settings {
	uint64_t cgroup_id;
	/* Turns the kernel's time into that of profd's time namespace. */
	int64_t clock_offset;
	/* Goes into the identity of all managed code. */
	uint64_t secret;
	uint32_t filter;
	/* The inode of profd's pid namespace; 0 for the first one. */
	uint32_t pid_namespace;
	uint32_t max_depth;
	uint32_t ring_size;
	/* The walker that polls use, past those of the CPUs. */
	uint32_t poll_walker;
	/* Unless it is NO_OWNER, only this user's threads are read, and no kernel stack. */
	uint32_t owner;
	/* That in which origins are told; 0 for cgroup v2. */
	uint32_t cgroup_hierarchy;
	bool frame_pointers_only, keeps_registers, tells_origins, tells_wakes;
	struct {
		uint32_t landmarks[PYTHON_LANDMARK_COUNT];
		struct python_version versions[PYTHON_VERSIONS];
	} python;
	struct hit_settings hits;
};

/* Asks find_type() for the id of a name in the kernel's BTF. */
struct type_query {
	char name[128];
	uint32_t kind;
};

/* The rule tables are one array of 64-bit slots, which only the host writes.
 *
 * Slot 0 holds the epoch, which rises before any slot is reused. The next seven hold the code_size
 * of programs that switch stacks, and the next ones each a memory_mark of a process that has no
 * device mapped. Then come those of address_rules.h. A process's mappings are a sorted run of
 * struct uploaded_mapping. Each leads to its file's directory, with a slot for each chunk of code:
 * 0, or the count of its rules in the high half and the slot of the first in the low half. */
#define EPOCH_SLOT 0

static inline uint32_t switching_slot(uint32_t code_size)
{
	return 1 + code_size % 7;
}

static inline uint32_t memory_mark_slot(uint64_t mark)
{
	return BUCKET_SLOTS + mark % (FIRST_BUCKET - BUCKET_SLOTS);
}

enum uploaded_mapping_slot {
	UPLOADED_START,
	UPLOADED_END,
	/* Added to an address, gives the distance from the start of the file's first chunk. */
	UPLOADED_BIAS,
	UPLOADED_DIRECTORY,
	UPLOADED_MAPPING_SLOTS
};

struct uploaded_process {
	/* As in a record: the entry is void for any other program. */
	uint64_t program;
	/* The address space's stamp, which comes back in each record. */
	uint64_t stamp;
	uint64_t epoch;
	uint32_t mappings, mapping_count;
};

/* What the host says of a process's runtime, under its pid or its family. BPF finds the layout
 * itself, so that a host without rights cannot have it copy other memory. */
struct runtime_hint {
	uint64_t anchor, code_start, code_size;
	/* 0 for one that cannot be read. */
	uint64_t version;
	/* An exec makes it void. Where the host cannot tell, BPF fills this in at the first use. */
	uint64_t family;
};

struct uploaded_engine {
	/* As in an uploaded_process. BPF fills it in at the first use. */
	uint64_t program;
	struct engine_instance instance;
	struct engine_code code;
};

/* For all forks of one exec. */
static inline uint64_t family_key(uint64_t program_mark)
{
	return program_mark | 1ull << 63;
}

enum record_flag {
	/* From a poll, not from a timer. */
	RECORD_IS_POLL = 1,
	/* The thread has no user-mode side at this moment. */
	RECORD_KERNEL_ONLY = 2,
	RECORD_ON_CPU = 4,
	RECORD_HAS_DETAILS = 8,
	/* These come ahead of a stack's record, and start with a copy of it. The first goes on with
	 * a struct managed_walk, cut behind its line table; the second is a struct managed_record.
	 */
	RECORD_IS_CODE = 16,
	RECORD_IS_MANAGED = 32,
	/* So does a struct engine_record. */
	RECORD_IS_OF_ENGINE = 64,
	/* With RECORD_ON_CPU it is the stack that a poll has asked for; otherwise a struct
	   wake_record. */
	RECORD_IS_FOR_BLAME = 128,
	/* A struct hit_record, and the stack that follows it. The CPU of both is their walker. */
	RECORD_IS_OF_HIT = 256,
	RECORD_IS_HIT = 512,
};

/* Followed by the kernel's addresses and the user's; then, if it has them, by its details
 * and the copies of its stacks. */
struct stack_record {
	uint64_t time;
	/* Of the mappings and the rules by which the frames were found. */
	uint64_t stamp;
	union {
		/* Only its high half counts. */
		uint64_t rules_hash;
		/* From a timer. */
		struct memory_sizes sizes;
	};
	uint64_t ip, sp;
	union {
		uint64_t fp;
		/* Where the settings ask for it. */
		struct origin origin;
	};
	uint32_t pid, tid;
	uint16_t cpu, user_depth;
	uint8_t kernel_depth;
	/* In GAP_UNITs since this CPU's last sample, if the thread has run all along; else 0. */
	uint8_t gap;
	/* An enum walk_end; WALK_GOES_ON where the host is to finish the walk. */
	uint16_t end : 4;
	uint16_t flags : 12;
};

_Static_assert(sizeof(struct stack_record) == 64, "each cache line costs an interrupt time");

/* Followed by the low half of the stack pointer of each of the record's user frames. */
struct managed_record {
	struct stack_record record;
	struct managed_thread thread;
	struct managed_frame frames[];
};

/* Followed by that many of struct engine_frame. */
struct engine_record {
	struct stack_record record;
	uint64_t count;
};

/* It ends behind the file's name. */
struct hit_record {
	struct stack_record record;
	struct hit_facts facts;
	struct descriptor_facts file;
};

struct wake_record {
	/* Of the thread that was woken. */
	struct stack_record record;
	uint64_t seen_time;
	/* The waker's. The kind is an enum waker_kind, and the name its process's. */
	uint32_t kind, pid, tid;
	struct origin origin;
	char name[16];
};

struct stack_pages {
	uint64_t start, size;
};

/* What a sample that the kernel has walked to its end can do without. */
struct record_details {
	/* Differs for each process and each exec. */
	uint64_t program;
	/* The same, and changes with the size of the shared mappings, such as a device's. */
	uint64_t memory_mark;
	/* The first copy ends with its page, lest it run into a device's mapping. */
	bool is_cautious;
	/* The scheduler's clocks and task_struct.__state, for a poll. */
	uint64_t run_time, wait_time;
	uint32_t task_state;
	/* Tells programs apart, whichever process runs them. */
	uint32_t code_size;
	/* A poll found it runnable, and may itself have taken its CPU. */
	bool was_displaced;
	/* Where the walk has stopped. */
	struct cursor cursor;
	struct go_thread go;
	/* The first is of the cursor's stack. */
	struct stack_pages copies[MOST_COPIES];
	struct kernel_registers registers;
	/* For a poll. */
	struct wait_call call;
	struct descriptor_facts descriptor;
};

static inline const uint64_t *record_addresses(const struct stack_record *record)
{
	return (const uint64_t *)(record + 1);
}

static inline const struct record_details *record_details(const struct stack_record *record)
{
	const void *details = record_addresses(record) + record->kernel_depth + record->user_depth;
	return record->flags & RECORD_HAS_DETAILS ? details : 0;
}
