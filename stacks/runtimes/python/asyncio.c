/* Each reading copies the pages that tasks lie in, and follows only those whose words differ. */
#include "stacks/runtimes/python/asyncio.h"

#include "stacks/runtimes/python/await_stack.h"
#include "stacks/runtimes/python/task_lists.h"

#define TRIES 8
#define LIFE_OF_TYPES 64
/* Bounds the time and the memory that damaged or endless chains can take. */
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
	/* How many more words this reading may go through. */
	int64_t words_left;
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
	enum chain_end end = await_chain_follow(&reader->chain, task->address);
	reader->words_left -= reader->chain.words->len;
	return end;
}

static void keep_words(const struct await_chain *chain, struct task *task)
{
	task->word_count = chain->words->len;
	task->words = g_memdup2(chain->words->data, task->word_count * sizeof(*task->words));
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
	keep_words(chain, task);
	return true;
}

/* The first fresh look decides whether it runs. If later ones did too, busy tasks would count less.
 */
static void read_task(struct asyncio_tasks *reader, struct task *task)
{
	task_move(&task->group, NULL);
	g_clear_pointer(&task->words, g_free);
	task->word_count = 0;
	reader->scene->has_too_many |= reader->words_left <= 0;
	if (reader->words_left <= 0 || take_chain(reader, task, follow(reader, task, false)))
		return;
	for (int try = 0; try < TRIES; try++) {
		enum chain_end end = follow(reader, task, true);
		if (end == CHAIN_NO_TASK || (end == CHAIN_RUNNING && !try)) {
			keep_words(&reader->chain, task);
			return;
		}
		if (take_chain(reader, task, end))
			return;
	}
	/* It changes faster than its chain can be followed, and counts all the same. */
	reader->namer = reader->namer ?: await_namer_new(reader->scene, &reader->objects);
	task_move(&task->group,
		  task_groups_find(reader->scene->groups,
				   await_namer_build(reader->namer, &reader->chain, CHAIN_BROKEN),
				   true, NULL));
}

static int compare_addresses(const void *left, const void *right)
{
	const struct task *a = *(void *const *)left, *b = *(void *const *)right;
	return (a->address > b->address) - (a->address < b->address);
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

	reader->words_left = MOST_WATCHED_WORDS;
	guint kept = 0;
	for (guint i = 0; i < reader->tasks->len; i++) {
		struct task *task = reader->tasks->pdata[i];
		if (is_unchanged(task))
			reader->words_left -= task->word_count;
		else
			read_task(reader, task);
		/* A list that changed as it was read may have skipped one that still waits. */
		if (task->group || task->listed_round == reader->round)
			reader->tasks->pdata[kept++] = task;
		else
			g_hash_table_remove(reader->by_address, GSIZE_TO_POINTER(task->address));
	}
	g_ptr_array_set_size(reader->tasks, (gint)kept);
	reader->scene->has_too_many |= reader->cache.has_overflowed;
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
