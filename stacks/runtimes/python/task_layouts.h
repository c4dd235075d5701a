/* Where each version of CPython keeps what leads to its asyncio tasks. Only the host reads them. */
#pragma once

#include "stacks/runtimes/python/layout.h"

/* As struct python_layout. */
struct python_task_layout {
	uint16_t interpreter_modules;
	/* A thread's running event loop; before 3.13, the dict that has it. */
	uint16_t state_loop;
	uint16_t type_name, type_flags, type_base, type_dict_offset, type_cached_keys;
	uint16_t dict_used, dict_keys, dict_values;
	uint16_t keys_size, keys_kind, keys_count, keys_indices, values_start;
	/* How far before an object its dict lies, where the interpreter manages that. */
	uint16_t dict_before;
	uint16_t set_mask, set_table, int_digits;
	/* In 3.10 the state lies in the frame. */
	uint16_t generator_frame, generator_state;
	/* Two values of that signed byte. Those between them mean suspended. */
	uint16_t state_created, state_executing;
	uint16_t frame_stack, frame_stack_top, code_bytecode;
};

/* As struct python_version, and in the same order. */
struct python_task_version {
	uint16_t version;
	struct python_task_layout layout, described;
};

extern const struct python_task_version python_task_versions[PYTHON_VERSIONS];
