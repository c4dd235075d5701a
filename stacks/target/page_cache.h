/* Copies of the pages that a reader comes back to in every round, all renewed in a few calls. They
 * are not of one instant, so what is found in them must be confirmed. */
#pragma once

#include "arch/machine.h"
#include "stacks/target/process.h"

struct cached_page {
	uint64_t address, epoch;
	/* Whoever keeps a pointer to it sets this in each round, or the next renewal frees it. */
	bool is_used;
	/* Zeros where it cannot be read. */
	uint64_t words[SMALLEST_PAGE / sizeof(uint64_t)];
};

struct page_cache {
	/* Reads through the cache. First, so that it finds the rest. */
	struct target_memory memory;
	struct process *process;
	/* Of struct cached_page: by number, and as a list. */
	GHashTable *by_number;
	GPtrArray *pages;
	bool is_sorted;
	struct cached_page *last;
	/* A page from before the second is read again when it is asked for. */
	uint64_t epoch, oldest_epoch;
};

void page_cache_init(struct page_cache *cache, struct process *process);
void page_cache_clear(struct page_cache *cache);

/* Starts a round: reads again the pages that the last one used, and frees the others. */
void page_cache_renew(struct page_cache *cache);

/* With @is_fresh, each page that is asked for from now on is first read again, once. */
void page_cache_want_fresh(struct page_cache *cache, bool is_fresh);

/* Makes @pages fresh in one call, for a reader that is about to ask for them. They may repeat. */
void page_cache_read_ahead(struct page_cache *cache, struct cached_page *const *pages,
			   size_t count);

/* Past this, it has only room to finish what has been begun. */
bool page_cache_is_nearly_full(const struct page_cache *cache);

/* The page that holds @address; NULL where the cache is full. */
struct cached_page *page_cache_find(struct page_cache *cache, uint64_t address);

static inline uint64_t cached_page_word(const struct cached_page *page, uint64_t address)
{
	return page->words[address % SMALLEST_PAGE / sizeof(uint64_t)];
}

/* The aligned word at @address, or 0. */
static inline uint64_t page_cache_word(struct page_cache *cache, uint64_t address)
{
	const struct cached_page *page = page_cache_find(cache, address);
	return page ? cached_page_word(page, address) : 0;
}
