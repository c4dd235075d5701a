/* Goes by the thread's innermost Python function, and by the object that it waits for. */
#include "agent/python/waits.h"

#include <stddef.h>
#include <string.h>

#include "agent/python/walker.h"
#include "stacks/runtimes/python/layouts.h"

/* From this version on, a thread sleeps on a semaphore of its own, whatever it waits for. */
#define FIRST_PARKING_PYTHON 13
/* The stack from here up to the method that waits is less than half of this. */
#define SEARCHED_WORDS 128
/* In a type object, the words from tp_name to tp_base. */
#define NAME_TO_BASE 29
#define MOST_BASES 16
#define QUEUE_TYPE "_queue.SimpleQueue"

/* The standard library's functions that sleep on a lock until they are signalled. */
static const struct {
	char file[32], function[24];
} sleepers[] = {
	{ "/threading.py", "wait" },
	{ "/threading.py", "join" },
	{ "/threading.py", "_wait_for_tstate_lock" },
	{ "/threading.py", "_shutdown" },
};

/* A path can have characters of more than one byte, with the ASCII ones in the first. */
static bool ends_with(const struct managed_code *code, enum code_part_name name, const char *text)
{
	const struct code_part *part = &code->parts[name];
	size_t length = strlen(text);
	if (!part->is_hashed || length * part->width > part->size)
		return false;
	const uint8_t *at = code_part_bytes(code, name) + part->size - length * part->width;
	for (; *text && *at == (uint8_t)*text; at += part->width)
		text++;
	return !*text;
}

static bool is_sleeper(const struct managed_code *code)
{
	for (size_t i = 0; i < sizeof(sleepers) / sizeof(*sleepers); i++)
		if (ends_with(code, CODE_NAME, sleepers[i].function) &&
		    ends_with(code, CODE_FILE, sleepers[i].file))
			return true;
	return false;
}

static const struct python_layout *layout_of(const struct walker *walker)
{
	return (const void *)walker->walk.instance.layout;
}

/* 0 where it cannot be read. */
static uint64_t read_word(struct walker *walker, uint64_t address)
{
	uint64_t word;
	managed_read(&walker->source, &word, sizeof(word), address);
	return word;
}

/* The parking lot's entry has the awaited address before the semaphore. */
static uint64_t parked_address(struct walker *walker, uint64_t semaphore)
{
	return read_word(walker, semaphore - sizeof(void *));
}

/* A thread waits for a lock detached, which is 0. In a free-threaded build, it waits in other
 * states while the world is being stopped. One that waits for its state to change may find that
 * it has, an instant before it is woken. */
static bool is_detached(struct walker *walker, uint64_t semaphore)
{
	uint16_t attachment = layout_of(walker)->state_attachment;
	uint64_t address = walker->walk.state + attachment;
	return !attachment || !walker->walk.state ||
	       (!(uint32_t)read_word(walker, address) &&
		parked_address(walker, semaphore) != address);
}

/* The method that waits needs its object afterwards, so a frame between it and this one holds that.
 * Stale words may lead to a freed object, which has no references. */
static __attribute__((noinline)) uint64_t search_stack(struct walker *walker, uint64_t semaphore)
{
	uint64_t sp = (uintptr_t)__builtin_frame_address(0);
	for (size_t i = 0; i < SEARCHED_WORDS; i++) {
		uint64_t object = read_word(walker, sp + i * sizeof(object));
		if (object % _Alignof(max_align_t) || object - sp < SMALLEST_PAGE ||
		    interpreter_has_code_at(object))
			continue;
		if (read_word(walker, object + layout_of(walker)->object_size) == semaphore &&
		    read_word(walker, object))
			return object;
	}
	return 0;
}

/* The lock or the queue, if it is one: each keeps what is awaited right behind its header. */
static uint64_t awaited_object(struct walker *walker, uint64_t semaphore)
{
	if (python_minor(walker->walk.instance.version) >= FIRST_PARKING_PYTHON)
		return parked_address(walker, semaphore) - layout_of(walker)->object_size;
	return search_stack(walker, semaphore);
}

/* An empty SimpleQueue sleeps as a lock does, and has no Python function of its own. */
static bool is_queue_wait(struct walker *walker, uint64_t semaphore)
{
	const struct python_layout *layout = layout_of(walker);
	walker->source.is_stable = false;
	/* Puts the callers' registers on the stack, for the search. */
	__builtin_unwind_init();
	uint64_t object = awaited_object(walker, semaphore);
	uint64_t type = read_word(walker, object + layout->object_type);
	for (unsigned bases = 0; type && bases < MOST_BASES; bases++) {
		uint64_t name_at = type + layout->type_basic_size - sizeof(void *);
		char name[sizeof(QUEUE_TYPE) + 1] = "";
		managed_read(&walker->source, name, sizeof(QUEUE_TYPE), read_word(walker, name_at));
		if (strcmp(name, QUEUE_TYPE) == 0)
			return true;
		type = read_word(walker, name_at + NAME_TO_BASE * sizeof(void *));
	}
	return false;
}

bool python_waits_for_lock(const void *semaphore)
{
	struct walker *walker = walker_take((uintptr_t)__builtin_frame_address(0), 1);
	if (!walker)
		return false;
	bool has_frame;
	while ((has_frame = walker_next(walker)) && !walker->walk.frame.identity)
		continue;
	bool is_lock = has_frame && !is_sleeper(&walker->walk.code) &&
		       is_detached(walker, (uintptr_t)semaphore) &&
		       !is_queue_wait(walker, (uintptr_t)semaphore);
	walker_give_back(walker);
	return is_lock;
}

/* A thread takes a subinterpreter's GIL before it has a frame there, so all are tried. */
bool python_any_gil_holds(const void *mutex)
{
	const struct python_layout *layout = (const void *)interpreter.instance.layout;
	struct walker *walker = layout->interpreter_gil
					? walker_take((uintptr_t)__builtin_frame_address(0), 0)
					: NULL;
	if (!walker)
		return false;
	bool holds = false;
	uint64_t each =
		read_word(walker, interpreter.instance.anchor + layout->runtime_interpreters);
	for (size_t i = 0; each && !holds && i < MOST_MANAGED_THREADS; i++) {
		uint64_t gil = read_word(walker, each + layout->interpreter_gil);
		holds = (uintptr_t)mutex - gil < layout->gil_size;
		each = read_word(walker, each + layout->interpreter_next);
	}
	walker_give_back(walker);
	return holds;
}
