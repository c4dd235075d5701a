/* A part is what the loop jumps to with its frame in place. A tail call has given that up. */
#include "stacks/runtimes/managed/main_loop.h"

#include "arch/step.h"

#define MOST_PARTS 16
#define LARGEST_LOOP (1u << 20)

static void add_parts_of(struct runtime_file *file, const struct code *code, struct range range)
{
	uint64_t end = range.start + MIN(range.size, LARGEST_LOOP), target;
	for (uint64_t at = range.start; (at = code_next_jump(code, at, end, &target));) {
		if (main_loop_holds(file, &(struct frame){ file->image, .offset = target }))
			continue;
		struct rule rule = code->known_rule(code->data, target);
		const struct range *part =
			image_unwind_entry(file->image, (struct file_address){ target });
		if (part && rule_meaning(rule) != rule_meaning(function_entry_rule()) &&
		    file->loop_parts->len < MOST_PARTS)
			g_array_append_val(file->loop_parts, *part);
	}
}

void main_loop_find_parts(struct runtime_file *file, struct rule_store *rules)
{
	if (file->loop_parts)
		return;
	file->loop_parts = g_array_new(FALSE, FALSE, sizeof(struct range));
	struct code code = rule_table_code(rule_store_table(rules, file->image));
	add_parts_of(file, &code, file->loop);
	for (guint i = 0; i < file->loop_parts->len; i++)
		add_parts_of(file, &code, g_array_index(file->loop_parts, struct range, i));
}
