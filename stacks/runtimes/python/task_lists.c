/* asyncio keeps its tasks in a weak set. From 3.14, that has only those that are written in Python,
 * and each thread has a linked list of the others. */
#include "stacks/runtimes/python/task_lists.h"

#include "stacks/target/image/elf_file.h"
#include "stacks/target/image/image_source.h"

#define FIRST_LINKING_PYTHON 14
#define MOST_INTERPRETERS 64
#define MOST_LOOPS 4096
#define LARGEST_SET (4 * (uint64_t)MOST_TASKS)
/* A search fails while a module is being loaded, or if a dict changes as it is read. */
#define PATIENCE 100
#define WORD sizeof(uint64_t)

/* The section .AsyncioDebug of the module _asyncio. */
struct asyncio_description {
	uint64_t task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set;
	uint64_t task_coroutine, task_node;
	uint64_t interpreter_size, interpreter_tasks;
	uint64_t thread_size, thread_loop, thread_running_task, thread_tasks;
};

struct interpreter {
	uint64_t address;
	/* How many modules it had when asyncio was last not among them. */
	uint64_t module_count;
	/* The set inside the weak set; 0 until it is found. */
	uint64_t set;
	bool has_module_in_c;
	unsigned failures;
};

struct task_lists {
	struct task_scene *scene;
	struct python_objects *objects;
	struct page_cache *cache;
	/* In the order of the runtime's list, which has the newest first. */
	struct interpreter interpreters[MOST_INTERPRETERS];
	/* Its task_size is 0 until it is found. */
	struct asyncio_description description;
	unsigned description_failures;
	task_visitor *visit;
	void *data;
	/* How many more entries this reading may go through. */
	uint64_t steps;
	GHashTable *own_loops;
	bool has_new_loop;
	/* In its own namespace. */
	pid_t own_pid;
};

struct task_lists *task_lists_new(struct task_scene *scene, struct python_objects *objects,
				  struct page_cache *cache)
{
	struct task_lists *lists = g_new(struct task_lists, 1);
	*lists = (struct task_lists){ scene, objects, .cache = cache };
	const struct process *process = scene->process;
	struct task_status status;
	/* procfs knows nothing of a core's process. */
	if (!process->finder && procfs_status(process->pid, process->pid, &status) &&
	    status.is_forked) {
		lists->own_loops = g_hash_table_new(NULL, NULL);
		lists->own_pid = task_own_id(process->pid, process->pid);
	}
	return lists;
}

void task_lists_free(struct task_lists *lists)
{
	g_clear_pointer(&lists->own_loops, g_hash_table_unref);
	g_free(lists);
}

GHashTable *task_lists_own_loops(const struct task_lists *lists)
{
	return lists->own_loops;
}

bool task_lists_has_new_loop(const struct task_lists *lists)
{
	return lists->has_new_loop;
}

static void fail(struct task_lists *lists, unsigned *failures)
{
	if (++*failures == PATIENCE || lists->scene->is_for_dump)
		lists->scene->problem = "its asyncio keeps them in an unknown layout";
}

static uint64_t dict_value(struct python_objects *objects, uint64_t dict, const char *key)
{
	uint64_t slot = python_dict_slot(objects, objects->live, dict, key);
	return slot ? python_word(objects->live, slot) : 0;
}

static uint64_t find_set(struct python_objects *objects, uint64_t module)
{
	/* A module's dict is its first field. */
	uint64_t globals = python_word(objects->live, module + objects->layout->object_size);
	uint64_t weak_set = dict_value(objects, globals,
				       objects->minor >= 12 ? "_scheduled_tasks" : "_all_tasks");
	uint64_t slot =
		weak_set ? python_attribute_slot(objects, objects->live, weak_set, "data") : 0;
	uint64_t set = slot ? python_word(objects->live, slot) : 0;
	return python_kind_of(objects, objects->live, set) == OBJECT_SET ? set : 0;
}

static void find_asyncio(struct task_lists *lists, struct interpreter *interpreter)
{
	struct python_objects *objects = lists->objects;
	uint64_t modules = page_cache_word(lists->cache, interpreter->address +
								 objects->more.interpreter_modules);
	if (!modules || python_kind_of(objects, objects->live, modules) == OBJECT_NONE)
		return;
	if (python_kind_of(objects, objects->live, modules) != OBJECT_DICT) {
		fail(lists, &interpreter->failures);
		return;
	}
	uint64_t count = python_word(objects->live, modules + objects->more.dict_used);
	if (count == interpreter->module_count)
		return;
	/* The package imports this one last. An import moves its module to the end of the dict. */
	uint64_t keys = python_word(objects->live, modules + objects->more.dict_keys);
	if (!python_dict_slot(objects, objects->live, modules, "asyncio.unix_events")) {
		if (keys == python_word(objects->live, modules + objects->more.dict_keys))
			interpreter->module_count = count;
		return;
	}
	interpreter->has_module_in_c = dict_value(objects, modules, "_asyncio") != 0;
	interpreter->set = find_set(objects, dict_value(objects, modules, "asyncio.tasks"));
	if (!interpreter->set)
		fail(lists, &interpreter->failures);
}

static bool may_step(struct task_lists *lists)
{
	lists->steps -= lists->steps > 0;
	return lists->steps > 0;
}

/* An entry is a weak reference, whose first field is its object; and a hash, -1 once removed. */
static void read_set(struct task_lists *lists, uint64_t set)
{
	const struct python_objects *objects = lists->objects;
	struct page_cache *cache = lists->cache;
	uint64_t mask = page_cache_word(cache, set + objects->more.set_mask);
	uint64_t table = page_cache_word(cache, set + objects->more.set_table);
	if (mask & (mask + 1))
		return;
	lists->scene->has_too_many |= mask >= LARGEST_SET && mask < UINT32_MAX;
	for (uint64_t i = 0; mask < LARGEST_SET && i <= mask && may_step(lists); i++) {
		uint64_t reference = page_cache_word(cache, table + 2 * WORD * i);
		if (reference && page_cache_word(cache, table + 2 * WORD * i + WORD) != UINT64_MAX)
			lists->visit(
				lists->data,
				page_cache_word(cache, reference + objects->layout->object_size));
	}
}

static bool read_description(struct image *image, struct asyncio_description *description)
{
	const struct elf_file *file = image ? image_file(image) : NULL;
	const Elf64_Shdr *section = file ? elf_file_section(file, ".AsyncioDebug") : NULL;
	struct asyncio_description found;
	if (!section || section->sh_size != sizeof(found) ||
	    !elf_file_read(file, (struct file_address){ section->sh_addr }, &found,
			   sizeof(found)) ||
	    found.task_name != found.task_coroutine + WORD || found.task_node >= found.task_size ||
	    found.interpreter_tasks >= found.interpreter_size ||
	    found.thread_tasks >= found.thread_size)
		return false;
	*description = found;
	return true;
}

static bool find_description(struct task_lists *lists)
{
	struct process *process = lists->scene->process;
	if (lists->description.task_size ||
	    read_description(process->runtime_file->image, &lists->description))
		return true;
	for (guint i = 0; i < process->space.mappings->len; i++) {
		const struct mapped_file *file = &address_space_at(&process->space, i)->file;
		struct frame frame;
		if (file->path && strstr(file->path, "/_asyncio.") &&
		    process_locate(process, file->start, &frame) &&
		    read_description(frame.image, &lists->description))
			return true;
	}
	fail(lists, &lists->description_failures);
	return false;
}

/* A node is its next and its previous one. A list that breaks off is also read from its end. */
static void read_ring(struct task_lists *lists, uint64_t head)
{
	for (uint64_t link = 0; link <= WORD; link += WORD) {
		uint64_t node = page_cache_word(lists->cache, head + link);
		while (node && node != head && may_step(lists) &&
		       lists->visit(lists->data, node - lists->description.task_node))
			node = page_cache_word(lists->cache, node + link);
		if (node == head)
			return;
	}
}

/* As asyncio.get_running_loop(). From 3.12 a fork forgets it; before, it is kept with a pid. */
static uint64_t find_running_loop(struct task_lists *lists, uint64_t thread)
{
	struct python_objects *objects = lists->objects;
	struct page_cache *cache = lists->cache;
	if (objects->minor >= FIRST_LINKING_PYTHON)
		return page_cache_word(cache, thread + lists->description.thread_loop);
	uint64_t found = page_cache_word(cache, thread + objects->more.state_loop);
	if (objects->minor == 13)
		return found;
	uint64_t slot =
		python_dict_slot(objects, &cache->memory, found, "__asyncio_running_event_loop__");
	found = slot ? page_cache_word(cache, slot) : 0;
	if (!found || objects->minor == 12)
		return found;
	uint64_t fields = found + objects->layout->object_size;
	return (pid_t)page_cache_word(cache, fields + WORD) == lists->own_pid
		       ? page_cache_word(cache, fields)
		       : 0;
}

static void read_threads(struct task_lists *lists, uint64_t interpreter, bool has_rings)
{
	const struct python_layout *layout = lists->objects->layout;
	/* It has those of threads that have ended. */
	if (has_rings)
		read_ring(lists, interpreter + lists->description.interpreter_tasks);
	uint64_t thread = page_cache_word(lists->cache, interpreter + layout->interpreter_threads);
	for (unsigned i = 0; thread && i < MOST_MANAGED_THREADS; i++) {
		if (page_cache_word(lists->cache, thread + layout->state_interpreter) !=
		    interpreter)
			return;
		if (has_rings)
			read_ring(lists, thread + lists->description.thread_tasks);
		uint64_t loop = lists->own_loops ? find_running_loop(lists, thread) : 0;
		if (loop && g_hash_table_size(lists->own_loops) < MOST_LOOPS)
			lists->has_new_loop |=
				g_hash_table_add(lists->own_loops, GSIZE_TO_POINTER(loop));
		thread = page_cache_word(lists->cache, thread + layout->state_next);
	}
}

void task_lists_read(struct task_lists *lists, task_visitor *visit, void *data)
{
	struct python_objects *objects = lists->objects;
	lists->visit = visit;
	lists->data = data;
	lists->steps = 2 * LARGEST_SET;
	lists->has_new_loop = false;
	uint64_t address = page_cache_word(
		lists->cache, objects->instance.anchor + objects->layout->runtime_interpreters);
	for (struct interpreter *each = lists->interpreters;
	     address && each < lists->interpreters + MOST_INTERPRETERS; each++) {
		if (each->address != address ||
		    (each->set &&
		     python_kind_of(objects, &lists->cache->memory, each->set) != OBJECT_SET))
			*each = (struct interpreter){ .address = address };
		if (!each->set)
			find_asyncio(lists, each);
		if (each->set)
			read_set(lists, each->set);
		bool has_rings = objects->minor >= FIRST_LINKING_PYTHON;
		if (each->set && each->has_module_in_c &&
		    (has_rings ? find_description(lists) : lists->own_loops != NULL))
			read_threads(lists, address, has_rings);
		address =
			page_cache_word(lists->cache, address + objects->layout->interpreter_next);
	}
}
