/* Keeps the pages in order of address, so that neighbours are read as one. */
#include "stacks/target/page_cache.h"

#include "stacks/target/scattered_read.h"

#define MOST_PAGES ((256u << 20) / SMALLEST_PAGE)

static void *key_of(uint64_t address)
{
	return GSIZE_TO_POINTER(address / SMALLEST_PAGE);
}

static size_t read_cached(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	size_t done = 0;
	for (const struct cached_page *page;
	     done < size &&
	     (page = page_cache_find((struct page_cache *)memory, address + done));) {
		size_t skipped = (address + done) % SMALLEST_PAGE;
		size_t part = MIN(size - done, SMALLEST_PAGE - skipped);
		memcpy((char *)to + done, (const char *)page->words + skipped, part);
		done += part;
	}
	return done;
}

void page_cache_init(struct page_cache *cache, struct process *process)
{
	*cache = (struct page_cache){
		.memory.read = read_cached,
		.process = process,
		.by_number = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.pages = g_ptr_array_new(),
		.epoch = 1,
	};
}

void page_cache_clear(struct page_cache *cache)
{
	g_ptr_array_unref(cache->pages);
	g_hash_table_unref(cache->by_number);
}

static int compare_pages(const void *left, const void *right)
{
	const struct cached_page *a = *(void *const *)left, *b = *(void *const *)right;
	return (a->address > b->address) - (a->address < b->address);
}

static void read_pages(struct page_cache *cache, struct memory_piece *pieces, size_t count)
{
	scattered_read(cache->process, pieces, count);
	for (size_t i = 0; i < count; i++)
		if (!pieces[i].is_read)
			memset(pieces[i].to, 0, SMALLEST_PAGE);
}

void page_cache_renew(struct page_cache *cache)
{
	if (!cache->is_sorted)
		g_ptr_array_sort(cache->pages, compare_pages);
	cache->is_sorted = true;
	cache->last = NULL;
	g_autofree struct memory_piece *pieces = g_new(struct memory_piece, cache->pages->len + 1);
	guint kept = 0;
	for (guint i = 0; i < cache->pages->len; i++) {
		struct cached_page *page = cache->pages->pdata[i];
		if (!page->is_used) {
			g_hash_table_remove(cache->by_number, key_of(page->address));
			continue;
		}
		page->is_used = false;
		pieces[kept] =
			(struct memory_piece){ page->address, SMALLEST_PAGE, .to = page->words };
		cache->pages->pdata[kept++] = page;
	}
	g_ptr_array_set_size(cache->pages, (gint)kept);
	read_pages(cache, pieces, kept);
}

void page_cache_want_fresh(struct page_cache *cache, bool is_fresh)
{
	cache->oldest_epoch = is_fresh ? ++cache->epoch : 0;
}

void page_cache_read_ahead(struct page_cache *cache, struct cached_page *const *pages, size_t count)
{
	g_autofree struct memory_piece *pieces = g_new(struct memory_piece, count + 1);
	size_t used = 0;
	for (size_t i = 0; i < count; i++) {
		if (pages[i]->epoch == cache->epoch)
			continue;
		pages[i]->epoch = cache->epoch;
		pieces[used++] = (struct memory_piece){ pages[i]->address, SMALLEST_PAGE,
							.to = pages[i]->words };
	}
	read_pages(cache, pieces, used);
}

bool page_cache_is_nearly_full(const struct page_cache *cache)
{
	return cache->pages->len > MOST_PAGES / 8 * 7;
}

static struct cached_page *add_page(struct page_cache *cache, uint64_t address)
{
	if (cache->pages->len == MOST_PAGES)
		return NULL;
	struct cached_page *page = g_new(struct cached_page, 1);
	page->address = address;
	page->epoch = 0;
	g_hash_table_insert(cache->by_number, key_of(address), page);
	g_ptr_array_add(cache->pages, page);
	cache->is_sorted = false;
	return page;
}

struct cached_page *page_cache_find(struct page_cache *cache, uint64_t address)
{
	address -= address % SMALLEST_PAGE;
	struct cached_page *page = cache->last;
	if (!page || page->address != address)
		page = g_hash_table_lookup(cache->by_number, key_of(address))
			       ?: add_page(cache, address);
	if (!page)
		return NULL;
	if (!page->epoch || page->epoch < cache->oldest_epoch) {
		page->epoch = cache->epoch;
		if (!target_memory_read(cache->process->memory, address, page->words,
					SMALLEST_PAGE))
			memset(page->words, 0, SMALLEST_PAGE);
	}
	page->is_used = true;
	return cache->last = page;
}
