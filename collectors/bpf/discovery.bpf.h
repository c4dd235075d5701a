/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds a process's runtime at its first sample, before the host has heard of the process.
 *
 * It asks the dynamic loader's list and hash tables for the runtime's symbols, so it follows only
 * pointers that the loader follows. The host checks the result, and finds what this has missed. */
#pragma once

#include <linux/auxvec.h>

#include "collectors/bpf/source.bpf.h"
#include "stacks/runtimes/python/layout.h"
#include "stacks/target/program_mark.h"

/* From elf.h, which needs a C library. */
enum { PT_DYNAMIC = 2, PT_PHDR = 6, DT_SYMTAB = 6, DT_DEBUG = 21, DT_GNU_HASH = 0x6ffffef5 };
#define SEGMENT_WORDS 7
#define SYMBOL_WORDS 3

#define MOST_LIBRARIES 256
/* A program whose code changes more often than this is left to the host. */
#define MOST_DISCOVERIES 64
/* While a program starts, each of its page faults may ask in vain. So many count as one search. */
#define EARLY_TRIES 64
#define LONGEST_HASH_CHAIN 16
/* An optimiser may have put more code behind a file's data. */
#define CODE_BEHIND_DATA (32u << 20)

/* Of the first row with @tag in a table that ends with a tag of 0. 0 where there is none. */
__noinline uint64_t find_in_table(const struct discovery *discovery, uint32_t tag,
				  uint32_t row_words, uint32_t column)
{
	/* In this form the verifier sees the bound. Without one, it goes through all code twice. */
	for (uint64_t i = 0; discovery && i < DISCOVERY_WORDS / 2; i++) {
		barrier_var(i);
		uint64_t at = i * row_words;
		uint32_t found = discovery->words[at % DISCOVERY_WORDS];
		if (found == tag)
			return discovery->words[(at + column) % DISCOVERY_WORDS];
		if (!found)
			break;
	}
	return 0;
}

static __always_inline void read_table(struct managed_source *source, uint64_t address)
{
	struct discovery *discovery = &source->walker->discovery;
	uint64_t size = sizeof(discovery->words);
	/* The next page may be missing. */
	if (!managed_read(source, discovery->words, size, address))
		managed_read(source, discovery->words, -address % size, address);
}

/* The index of @hash in the chain that was read last, counted from 1; or 0. */
__noinline uint32_t find_in_chain(const struct discovery *discovery, uint32_t hash)
{
	for (uint32_t i = 0; discovery && i < LONGEST_HASH_CHAIN; i++) {
		uint32_t found = ((const uint32_t *)discovery->words)[i];
		if ((found | 1) == (hash | 1))
			return i + 1;
		/* The lowest bit marks the last. */
		if (found & 1)
			break;
	}
	return 0;
}

/* The index of a symbol that the present library defines, by its hash alone; or 0. */
static __always_inline uint32_t find_symbol(struct managed_source *source, uint32_t hash)
{
	struct discovery *discovery = &source->walker->discovery;
	const struct gnu_hash_header *header = &discovery->header;
	uint64_t buckets = discovery->hashes + sizeof(*header) + header->filter_words * 8ull;
	uint32_t first;
	managed_read(source, &first, sizeof(first), buckets + hash % header->buckets * 4ull);
	if (!first)
		return 0;
	managed_read(source, discovery->words, LONGEST_HASH_CHAIN * sizeof(first),
		     buckets + (header->buckets + first - header->first_symbol) * 4ull);
	uint32_t found = find_in_chain(discovery, hash);
	return found ? first + found - 1 : 0;
}

/* glibc adds the library's address to those in its dynamic section, and musl does not. */
static __always_inline uint64_t dynamic_address(const struct discovery *discovery, uint32_t tag)
{
	uint64_t address = find_in_table(discovery, tag, 2, 1), bias = discovery->library.bias;
	return address < bias ? address + bias : address;
}

/* Stops at the library that has the anchor. */
static __always_inline long search_library(uint32_t index, struct managed_source *source)
{
	struct discovery *discovery = &source->walker->discovery;
	if (!discovery->library.next ||
	    !managed_read(source, &discovery->library, sizeof(discovery->library),
			  discovery->library.next))
		return 1;
	read_table(source, discovery->library.dynamic);
	uint64_t symbols = dynamic_address(discovery, DT_SYMTAB), value;
	discovery->hashes = dynamic_address(discovery, DT_GNU_HASH);
	if (discovery->hashes == discovery->library.bias ||
	    !managed_read(source, &discovery->header, sizeof(discovery->header), discovery->hashes))
		return 0;
	uint64_t symbol = find_symbol(source, PYTHON_ANCHOR_HASH);
	if (!symbol ||
	    !managed_read(source, &value, sizeof(value), symbols + (symbol * SYMBOL_WORDS + 1) * 8))
		return 0;
	struct runtime_instance *instance = &discovery->found.instance;
	instance->anchor = discovery->library.bias + value;
	instance->code_start = discovery->library.bias;
	instance->code_size = value + CODE_BEHIND_DATA;
	return 1;
}

MANAGED_CALLBACKS(search_library)

static __always_inline long count_landmark(uint32_t index, struct managed_source *source)
{
	if (!find_symbol(source, settings.python.landmarks[index % PYTHON_LANDMARK_COUNT]))
		return 1;
	source->walker->discovery.found.instance.version = OLDEST_PYTHON + index;
	return 0;
}

MANAGED_CALLBACKS(count_landmark)

static long take_layout_word(uint32_t index, struct managed_source *source)
{
	struct discovery *discovery = &source->walker->discovery;
	struct runtime_instance *instance = &discovery->found.instance;
	uint64_t row = python_row(instance->version), word = index;
	barrier_var(row);
	barrier_var(word);
	if (row >= PYTHON_VERSIONS || word >= PYTHON_LAYOUT_WORDS)
		return 1;
	const struct python_version *version = (const void *)&settings.python.versions[row];
	instance->layout[word] = python_layout_word(version, discovery->words, word);
	instance->kind = version->version == instance->version ? RUNTIME_PYTHON : NO_RUNTIME;
	return 0;
}

/* False where the process has yet to touch the page that describes it. */
static __always_inline bool find_python_layout(struct managed_source *source)
{
	struct discovery *discovery = &source->walker->discovery;
	struct runtime_instance *instance = &discovery->found.instance;
	const struct python_description *description = (const void *)discovery->words;
	bool is_read =
		managed_read(source, discovery->words, PYTHON_DESCRIPTION_ROOM, instance->anchor);
	if (description->cookie == PYTHON_COOKIE)
		instance->version =
			python_version_of(description->hex_version, description->is_free_threaded);
	else if (python_minor(instance->version) >= FIRST_DESCRIBED_PYTHON)
		return is_read;
	bpf_loop(PYTHON_LAYOUT_WORDS, take_layout_word, &(struct managed_source){ source->walker },
		 0);
	return true;
}

/* False while the loader is at work, when its list may lack a library that is already mapped. */
static __always_inline bool discover(struct managed_source *source, const struct mm_struct *mm)
{
	struct discovery *discovery = &source->walker->discovery;
	bpf_probe_read_kernel(discovery->words, sizeof(discovery->words) / 2, &mm->saved_auxv);
	if (!find_in_table(discovery, AT_BASE, 2, 1))
		return mm->end_code != 0;
	uint64_t segments = find_in_table(discovery, AT_PHDR, 2, 1);
	read_table(source, segments);
	uint64_t bias = segments - find_in_table(discovery, PT_PHDR, SEGMENT_WORDS, 2);
	read_table(source, bias + find_in_table(discovery, PT_DYNAMIC, SEGMENT_WORDS, 2));
	struct {
		uint64_t version, first, breakpoint;
		uint32_t is_changing;
	} loader;
	if (!managed_read(source, &loader, sizeof(loader),
			  find_in_table(discovery, DT_DEBUG, 2, 1)) ||
	    loader.is_changing)
		return false;
	discovery->library.next = loader.first;
	managed_loop(MOST_LIBRARIES, search_library, source);
	if (discovery->found.instance.anchor)
		managed_loop(PYTHON_LANDMARK_COUNT, count_landmark, source);
	return true;
}

/* What is known of the task's runtime; or NULL. */
static __always_inline const struct known_runtime *find_runtime(struct managed_source *source,
								uint32_t pid)
{
	const struct mm_struct *mm = source->task->mm;
	uint64_t own = pid, family = family_key(program_mark_of(mm->end_code, mm->start_stack));
	struct runtime_hint *hint = bpf_map_lookup_elem(&runtime_hints, &own);
	if (hint && !hint->family)
		hint->family = family;
	if (hint && hint->family != family)
		hint = 0;
	/* Forks may each load a library, at different addresses. */
	uint64_t key = hint ? identity_mix(family, hint->anchor + hint->version) : family;
	const struct known_runtime *known = bpf_map_lookup_elem(&known_runtimes, &key);
	uint32_t code_pages = mm->exec_vm, discoveries = known ? known->discoveries : 0;
	if (known && (known->instance.kind || known->code_pages == code_pages ||
		      discoveries >= MOST_DISCOVERIES * EARLY_TRIES))
		return known;

	struct known_runtime *found = &source->walker->discovery.found;
	struct runtime_instance *instance = &found->instance;
	instance->anchor = instance->kind = instance->version = 0;
	found->code_pages = code_pages;
	found->discoveries = discoveries + EARLY_TRIES;
	hint = hint ?: bpf_map_lookup_elem(&runtime_hints, &family);
	if (hint) {
		instance->anchor = hint->anchor;
		instance->code_start = hint->code_start;
		instance->code_size = hint->code_size;
		instance->version = hint->version;
	} else if (!discover(source, mm)) {
		found->code_pages = 0;
	}
	if (instance->anchor && !find_python_layout(source))
		found->code_pages = 0;
	if (!found->code_pages)
		found->discoveries = discoveries + 1;
	bpf_map_update_elem(&known_runtimes, &key, found, BPF_ANY);
	if (key != family)
		bpf_map_update_elem(&known_runtimes, &family, found, BPF_ANY);
	return found;
}
