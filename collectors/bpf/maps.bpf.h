/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The sampler's maps and settings. The host sizes those that give no size here. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "collectors/bpf/kernel_types.bpf.h"
#include "collectors/bpf/shared.h"

#define RULE_CACHE_BITS 12
#define MOST_SEARCHES 16
#define MOST_SEEDS 64
#define PROBE_WORDS 32
#define PROBED_BITS 6

/* The host counts on these being the only constant and the only variable. */
const volatile struct sampler_settings settings;
uint64_t lost_samples;

struct cached_rule {
	uint64_t key;
	struct rule rule;
};

struct word_range {
	uint64_t start, end;
};

/* The search for the stacks that a walk will lead to. */
struct stack_search {
	/* Where it has got to. */
	uint32_t seeds_taken, count, index, offset, probes, probes_before;
	/* Unless it is 0, the next word is held_word, which was found there. */
	uint64_t holder;
	/* Go's record of the thread, once it is found. */
	uint64_t m;
	/* It looks at these words first, then at those in the ranges. */
	struct {
		uint64_t g, fp;
		struct kernel_registers registers;
	} seeds;
	struct word_range ranges[MOST_SEARCHES];
	uint64_t sp, limit, held_word, probe[PROBE_WORDS];
	/* What the kernel knows: the thread's own stack, that for signals, and the program. */
	uint64_t own_end, own_size, libc_tls;
	/* Which word behind the thread pointer last told where a thread's stack begins. */
	uint32_t block_index;
	struct word_range alternate, heap;
	uint64_t code_start, code_size;
	/* The host has found that the program switches stacks, and that it has no device mapped. */
	bool is_switching, has_no_device;
	struct searched_program {
		uint32_t code_size;
		int32_t credit;
		uint32_t period_of_last_find;
	} programs[256];
};

/* One walk's state. It lies in a map so that the verifier does not follow its values. An interrupt
 * finds every page and line cold, so what each sample touches lies together. */
struct walker {
	uint64_t window[STACK_PAGE / sizeof(uint64_t)];
	uint64_t probed[1 << PROBED_BITS];
	struct record_details details;
	/* The window holds the stack from here to the end of that page. */
	uint64_t window_start;
	struct cursor cursor;
	struct go_thread go;

	/* The tables that were last borrowed, for whom, and when. */
	struct uploaded_process process;
	const void *tables_mm;
	uint64_t tables_time;
	uint32_t tables_pid;
	/* Bytes sent since the last look at the ring's backlog. */
	uint32_t unchecked_bytes;
	/* Stays the same while the last sample's thread keeps this CPU. */
	uint64_t turn;
	/* Sets this process's keys apart in the cache. */
	uint64_t salt;
	/* That process has a runtime, and a frame of this walk lies in its code. */
	bool has_runtime, is_in_runtime;
	/* A poll has asked for the stack of the thread on this CPU. */
	bool is_asked;
	bool has_engine;
	uint64_t runtime_start, runtime_size;

	struct stack_record record;
	uint64_t addresses[DEEPEST_STACK];
	/* Last, since an instruction's own offset reaches only 32 KiB. */
	struct cached_rule cache[1 << RULE_CACHE_BITS];
	struct stack_search search;
	/* Of the user frames, where there is a runtime. */
	uint32_t sps[DEEPEST_STACK];
};

#define DISCOVERY_WORDS 128
#define STATE_GUESSES_OF_CPU 128

struct known_runtime {
	/* Without a kind where there is none that can be read. */
	struct runtime_instance instance;
	/* How much code the process had at the last search, and the searches' cost so far. */
	uint32_t code_pages, discoveries;
};

struct discovery {
	uint64_t words[DISCOVERY_WORDS];
	/* The start of the loader's record of it. */
	struct {
		uint64_t bias, name, dynamic, next;
	} library;
	uint64_t hashes;
	struct gnu_hash_header {
		uint32_t buckets, first_symbol, filter_words, filter_shift;
	} header;
	struct known_runtime found;
};

/* The reading of one thread's runtime. The host adds room for the deepest stack. */
struct managed_walker {
	struct stack_record code_record;
	struct managed_walk walk;
	uint32_t sent_bytes;
	bool has_ended;
	struct state_guess {
		uint64_t thread, state;
	} guesses[STATE_GUESSES_OF_CPU];
	struct discovery discovery;
	struct managed_record frames_record;
};

struct engine_walker {
	/* The walk stands in that code. */
	bool has_step;
	struct engine_code code;
	struct engine_walk walk;
	struct engine_record record;
	struct engine_frame frames[DEEPEST_STACK];
};

#define SHARED_WORDS                       \
	__uint(type, BPF_MAP_TYPE_ARRAY);  \
	__uint(map_flags, BPF_F_MMAPABLE); \
	__type(key, uint32_t);             \
	__type(value, uint64_t)

/* A bit for each pid. */
struct {
	SHARED_WORDS;
} targets SEC(".maps");

struct {
	SHARED_WORDS;
} rule_slots SEC(".maps");

/* How each waiting thread stood at its last poll. */
struct {
	SHARED_WORDS;
} poll_marks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_UPLOADED_PROCESSES);
	__type(key, uint32_t);
	__type(value, struct uploaded_process);
} uploaded_processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct walker));
} walkers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct managed_walker));
} managed_walkers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, uint64_t);
	__type(value, struct known_runtime);
} known_runtimes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MOST_UPLOADED_PROCESSES);
	__type(key, uint64_t);
	__type(value, struct runtime_hint);
} runtime_hints SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct engine_walker));
} engine_walkers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MOST_UPLOADED_PROCESSES);
	__type(key, uint32_t);
	__type(value, struct uploaded_engine);
} uploaded_engines SEC(".maps");

#define SUCCESSOR_MAP(name)                            \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
		__uint(max_entries, 1);                \
		__type(key, uint32_t);                 \
		__type(value, uint32_t);               \
	} name SEC(".maps")

/* The program that takes the timer's place, since a timer cannot be given another. */
SUCCESSOR_MAP(successors);

/* The identities of the functions that the host has. */
struct {
	SHARED_WORDS;
} sent_codes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");
