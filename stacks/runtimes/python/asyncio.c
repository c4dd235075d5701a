/* Each reading copies the pages that tasks lie in, and follows only those whose words differ. */
#include "stacks/runtimes/python/asyncio.h"

#include "stacks/runtimes/python/await_stack.h"
#include "stacks/runtimes/python/task_lists.h"

#define TRIES 8
#define LIFE_OF_TYPES 64
/* About 100 MiB. A task takes 7, and 6 more for each frame. */
#define MOST_WATCHED_WORDS (4u << 20)

struct task {
	uint64_t address;
	struct task_group *group;
	/* The last reading that found it in a list. */
	uint64_t listed_round;
	/* Only for a dump: its name, and that of the task that it awaits. */
	char *name, *awaited;
	/* None where it must be followed anew. */
	struct watched_word *words;
	uint32_t word_count;
};

struct asyncio_tasks {
	struct task_scene *scene;
	struct python_objects objects;
	struct page_cache cache;
	struct task_lists *lists;
	struct await_chain chain;
	/* NULL until there is a task. */
	struct await_namer *namer;
	/* Of struct task: by address, and in order of first sight. */
	GHashTable *by_address;
	GPtrArray *tasks;
	uint64_t round;
	/* Of all tasks together. */
	size_t word_count;
	/* Where the last reading ran out of time. */
	guint cursor;
};

static void task_free(void *data)
{
	struct task *task = data;
	g_free(task->words);
	g_free(task->name);
	g_free(task->awaited);
	g_free(task);
}

static bool take_listed(void *data, uint64_t address)
{
	struct asyncio_tasks *reader = data;
	struct task *task = g_hash_table_lookup(reader->by_address, GSIZE_TO_POINTER(address));
	if (!task && reader->tasks->len == MOST_TASKS) {
		reader->scene->has_too_many = true;
		return false;
	}
	if (!task) {
		task = g_new0(struct task, 1);
		task->address = address;
		g_hash_table_insert(reader->by_address, GSIZE_TO_POINTER(address), task);
		g_ptr_array_add(reader->tasks, task);
	}
	bool is_new = task->listed_round != reader->round;
	task->listed_round = reader->round;
	return is_new;
}

static bool is_unchanged(const struct task *task)
{
	for (uint32_t i = 0; i < task->word_count; i++) {
		const struct watched_word *word = &task->words[i];
		word->page->is_used = true;
		if (cached_page_word(word->page, word->address) != word->value)
			return false;
	}
	return task->word_count > 0;
}

/* A task mostly stays in the same pages, and the sooner they are in, the less it can have moved. */
static void read_last_pages(struct asyncio_tasks *reader)
{
	const GArray *words = reader->chain.words;
	g_autofree struct cached_page **pages = g_new(struct cached_page *, words->len + 1);
	for (guint i = 0; i < words->len; i++)
		pages[i] = g_array_index(words, struct watched_word, i).page;
	page_cache_read_ahead(&reader->cache, pages, words->len);
}

static enum chain_end follow(struct asyncio_tasks *reader, const struct task *task, bool is_fresh)
{
	page_cache_want_fresh(&reader->cache, is_fresh);
	if (is_fresh)
		read_last_pages(reader);
	return await_chain_follow(&reader->chain, task->address);
}

static void keep_words(struct asyncio_tasks *reader, struct task *task)
{
	const GArray *words = reader->chain.words;
	if (reader->scene->is_for_dump)
		return;
	task->word_count = words->len;
	task->words = g_memdup2(words->data, words->len * sizeof(*task->words));
	reader->word_count += task->word_count;
}

static void drop_words(struct asyncio_tasks *reader, struct task *task)
{
	g_clear_pointer(&task->words, g_free);
	reader->word_count -= task->word_count;
	task->word_count = 0;
}

static void count_without_frames(struct asyncio_tasks *reader, struct task *task, bool is_runnable)
{
	reader->namer = reader->namer ?: await_namer_new(reader->scene, &reader->objects);
	struct stack *marker = await_namer_build(reader->namer, &reader->chain, CHAIN_BROKEN);
	task_move(&task->group, task_groups_find(reader->scene->groups, marker, is_runnable, NULL));
}

/* Before the chain is confirmed, which shows that both tasks still lived. */
static void read_names(const struct await_chain *chain, struct task *task)
{
	g_free(task->name);
	g_free(task->awaited);
	task->name = python_task_name(chain->objects, task->address);
	task->awaited = chain->waiter && chain->waits_for_task
				? python_task_name(chain->objects, chain->waiter)
				: NULL;
}

static bool take_chain(struct asyncio_tasks *reader, struct task *task, enum chain_end end)
{
	const struct await_chain *chain = &reader->chain;
	if (end <= CHAIN_RUNNING)
		return false;
	reader->namer = reader->namer ?: await_namer_new(reader->scene, &reader->objects);
	g_autoptr(stack) stack =
		end == CHAIN_UNKNOWN_LAYOUT ? NULL : await_namer_build(reader->namer, chain, end);
	if (reader->scene->is_for_dump)
		read_names(chain, task);
	if (!await_chain_confirm(chain))
		return false;
	if (!stack) {
		reader->scene->problem = "its asyncio has tasks of an unknown layout";
		return true;
	}
	const char *reason = await_reason(stack, chain);
	task_move(&task->group, task_groups_find(reader->scene->groups, g_steal_pointer(&stack),
						 !chain->waiter, reason));
	keep_words(reader, task);
	return true;
}

/* The first fresh look decides whether it runs. If later ones did too, busy tasks would count less.
 */
static void read_task(struct asyncio_tasks *reader, struct task *task)
{
	task_move(&task->group, NULL);
	if (take_chain(reader, task, follow(reader, task, false)))
		return;
	for (int try = 0; try < TRIES; try++) {
		enum chain_end end = follow(reader, task, true);
		if (end == CHAIN_NO_TASK || (end == CHAIN_RUNNING && !try)) {
			keep_words(reader, task);
			return;
		}
		if (take_chain(reader, task, end))
			return;
	}
	/* It changes faster than its chain can be followed, and counts all the same. */
	count_without_frames(reader, task, true);
}

static bool has_room(struct asyncio_tasks *reader)
{
	/* A dump needs no page twice. */
	if (reader->scene->is_for_dump && page_cache_is_nearly_full(&reader->cache)) {
		page_cache_clear(&reader->cache);
		page_cache_init(&reader->cache, reader->scene->process);
	}
	bool is_full = reader->word_count > MOST_WATCHED_WORDS ||
		       page_cache_is_nearly_full(&reader->cache);
	reader->scene->has_too_many |= is_full;
	return !is_full;
}

static void update_task(struct asyncio_tasks *reader, struct task *task)
{
	drop_words(reader, task);
	bool is_in_reach = has_room(reader);
	if (is_in_reach && task_scene_has_time(reader->scene))
		read_task(reader, task);
	else if (task->listed_round != reader->round || (reader->chain.own_loops && !task->group))
		task_move(&task->group, NULL);
	else if (!task->group || !is_in_reach)
		count_without_frames(reader, task, false);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct task *a = *(void *const *)left, *b = *(void *const *)right;
	return (a->address > b->address) - (a->address < b->address);
}

/* A list that changed as it was read may have skipped one that still waits. */
static void drop_unlisted(struct asyncio_tasks *reader)
{
	guint kept = 0;
	for (guint i = 0; i < reader->tasks->len; i++) {
		struct task *task = reader->tasks->pdata[i];
		if (task->group || task->listed_round == reader->round) {
			reader->tasks->pdata[kept++] = task;
			continue;
		}
		drop_words(reader, task);
		g_hash_table_remove(reader->by_address, GSIZE_TO_POINTER(task->address));
	}
	g_ptr_array_set_size(reader->tasks, (gint)kept);
}

static void asyncio_read(void *data)
{
	struct asyncio_tasks *reader = data;
	if (++reader->round % LIFE_OF_TYPES == 0)
		python_objects_forget_types(&reader->objects);
	if (reader->namer)
		await_namer_begin_round(reader->namer);
	page_cache_renew(&reader->cache);
	page_cache_want_fresh(&reader->cache, false);
	guint known = reader->tasks->len;
	task_lists_read(reader->lists, take_listed, reader);
	/* A set gives them in no order, and then each would miss the processor's cache. */
	if (reader->tasks->len > known)
		qsort(reader->tasks->pdata + known, reader->tasks->len - known, sizeof(void *),
		      compare_addresses);

	bool has_new_loop = task_lists_has_new_loop(reader->lists);
	reader->chain.own_loops = task_lists_own_loops(reader->lists);
	const guint count = reader->tasks->len, first = reader->cursor;
	for (guint i = 0; i < count; i++) {
		struct task *task = reader->tasks->pdata[(first + i) % count];
		if (!has_new_loop && is_unchanged(task))
			continue;
		reader->cursor = reader->scene->is_late ? reader->cursor : (first + i) % count;
		update_task(reader, task);
	}
	drop_unlisted(reader);
}

static void asyncio_list(void *data, GArray *tasks)
{
	struct asyncio_tasks *reader = data;
	for (guint i = 0; i < reader->tasks->len; i++) {
		const struct task *task = reader->tasks->pdata[i];
		if (task->group)
			g_array_append_val(
				tasks, ((struct listed_task){ task->group, 0, g_strdup(task->name),
							      g_strdup(task->awaited) }));
	}
}

static void *asyncio_open(struct task_scene *scene)
{
	struct process *process = scene->process;
	const struct runtime_file *file = process->runtime_file;
	/* An unknown version has a note of its own. */
	if (!file || file->problem || file->instance.kind != RUNTIME_PYTHON)
		return NULL;
	struct asyncio_tasks *reader = g_new(struct asyncio_tasks, 1);
	*reader = (struct asyncio_tasks){
		.scene = scene,
		.lists = task_lists_new(scene, &reader->objects, &reader->cache),
		.chain = { &reader->objects, &reader->cache,
			   .words = g_array_new(FALSE, FALSE, sizeof(struct watched_word)),
			   .frames = g_array_new(FALSE, FALSE, sizeof(struct await_frame)) },
		.by_address = g_hash_table_new_full(NULL, NULL, NULL, task_free),
		.tasks = g_ptr_array_new(),
	};
	python_objects_init(&reader->objects, file, process->runtime_bias, process->memory);
	page_cache_init(&reader->cache, process);
	return reader;
}

static void asyncio_free(void *data)
{
	struct asyncio_tasks *reader = data;
	g_ptr_array_unref(reader->tasks);
	g_hash_table_unref(reader->by_address);
	g_clear_pointer(&reader->namer, await_namer_free);
	g_array_unref(reader->chain.words);
	g_array_unref(reader->chain.frames);
	task_lists_free(reader->lists);
	page_cache_clear(&reader->cache);
	python_objects_clear(&reader->objects);
	g_free(reader);
}

const struct task_reader_type asyncio_reader = {
	"asyncio task", "asyncio tasks", asyncio_open, asyncio_read, asyncio_list, asyncio_free,
};
