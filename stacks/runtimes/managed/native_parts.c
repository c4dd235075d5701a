/* Follows jumps and calls from exported functions. The unwind entries give the others' bounds. */
#include "stacks/runtimes/managed/native_parts.h"

#include "arch/step.h"

#define MOST_PARTS 16
#define LARGEST_FUNCTION (1u << 20)
/* What only wraps a collection is smaller, and what does its work is larger. */
#define SMALLEST_COLLECTOR 768
#define MOST_CALLEES 32

struct runtime_code {
	struct image *image;
	struct code code;
};

static struct runtime_code code_of(const struct runtime_file *file, struct rule_store *rules)
{
	return (struct runtime_code){ file->image,
				      rule_table_code(rule_store_table(rules, file->image)) };
}

static uint64_t end_of(struct range function)
{
	return function.start + MIN(function.size, LARGEST_FUNCTION);
}

/* A part is what a function jumps to with its frame in place. A tail call has given that up. */
static void add_parts_of(const struct runtime_code *from, struct range function, GArray *parts)
{
	const struct code *code = &from->code;
	uint64_t at = function.start, target;
	while ((at = code_next_jump(code, at, end_of(function), &target))) {
		if (target - function.start < function.size || parts_hold(parts, target))
			continue;
		struct rule rule = code->known_rule(code->data, target);
		const struct range *part =
			image_unwind_entry(from->image, (struct file_address){ target });
		if (part && rule_meaning(rule) != rule_meaning(function_entry_rule()) &&
		    parts->len < MOST_PARTS)
			g_array_append_val(parts, *part);
	}
}

static void add_function(const struct runtime_code *from, struct range function, GArray *parts)
{
	guint next = parts->len;
	g_array_append_val(parts, function);
	while (next < parts->len)
		add_parts_of(from, g_array_index(parts, struct range, next++), parts);
}

void main_loop_find_parts(struct runtime_file *file, struct rule_store *rules)
{
	if (file->loop_parts)
		return;
	file->loop_parts = g_array_new(FALSE, FALSE, sizeof(struct range));
	struct runtime_code code = code_of(file, rules);
	add_function(&code, file->loop, file->loop_parts);
}

static size_t list_callees(const struct runtime_code *from, struct range function,
			   struct range callees[MOST_CALLEES])
{
	g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct range));
	add_function(from, function, parts);
	size_t count = 0;
	for (guint i = 0; i < parts->len; i++) {
		struct range part = g_array_index(parts, struct range, i);
		uint64_t at = part.start, target;
		while (count < MOST_CALLEES &&
		       (at = code_next_call(&from->code, at, end_of(part), &target))) {
			const struct range *callee =
				image_unwind_entry(from->image, (struct file_address){ target });
			/* Stubs for other files share one entry. */
			if (callee && callee->start == target)
				callees[count++] = *callee;
		}
	}
	return count;
}

static struct range largest_callee(const struct runtime_code *from, struct range function)
{
	struct range callees[MOST_CALLEES], largest = { 0 };
	for (size_t i = list_callees(from, function, callees); i-- > 0;)
		if (callees[i].size > largest.size)
			largest = callees[i];
	return largest;
}

/* The entry calls the collector, or a wrapper of it. Its other callees are small, and serve any
 * code. */
void collector_find(struct runtime_file *file, struct rule_store *rules)
{
	if (file->collector)
		return;
	file->collector = g_array_new(FALSE, FALSE, sizeof(struct range));
	struct runtime_code code = code_of(file, rules);
	struct range found = largest_callee(&code, file->collector_entry), wrapper = { 0 };
	struct range callees[MOST_CALLEES];
	size_t count = found.size < SMALLEST_COLLECTOR
			       ? list_callees(&code, file->collector_entry, callees)
			       : 0;
	for (size_t i = 0; i < count; i++) {
		struct range inner = largest_callee(&code, callees[i]);
		if (inner.size > found.size) {
			found = inner;
			wrapper = callees[i];
		}
	}
	if (found.size < SMALLEST_COLLECTOR)
		return;
	add_function(&code, found, file->collector);
	add_function(&code, wrapper, file->collector);
}
