/* Goes by the thread's innermost Python function. */
#include "agent/python/waits.h"

#include <string.h>

#include "agent/python/walker.h"
#include "stacks/runtimes/python/layouts.h"

/* The standard library's functions that sleep on a lock until they are signalled. */
static const struct {
	char file[32], function[24];
} sleepers[] = {
	{ "/threading.py", "wait" },
	{ "/threading.py", "join" },
	{ "/threading.py", "_wait_for_tstate_lock" },
	{ "/threading.py", "_shutdown" },
	{ "/concurrent/futures/thread.py", "_worker" },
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

/* A thread waits for a lock detached, which is 0. In a free-threaded build, it waits in other
 * states while the world is being stopped. */
static bool is_detached(struct walker *walker)
{
	const struct python_layout *layout = (const void *)walker->walk.instance.layout;
	int32_t attachment = 0;
	if (layout->state_attachment && walker->walk.state)
		managed_read(&walker->source, &attachment, sizeof(attachment),
			     walker->walk.state + layout->state_attachment);
	return !attachment;
}

bool python_waits_for_lock(void)
{
	struct walker *walker = walker_take((uintptr_t)__builtin_frame_address(0), 1);
	if (!walker)
		return false;
	bool has_frame;
	while ((has_frame = walker_next(walker)) && !walker->walk.frame.identity)
		continue;
	bool is_lock = has_frame && !is_sleeper(&walker->walk.code) && is_detached(walker);
	walker_give_back(walker);
	return is_lock;
}
