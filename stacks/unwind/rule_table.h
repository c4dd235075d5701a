/* The compact rules of each image, compiled a chunk at a time as stacks pass through its code.
 * So a huge program costs only as much as the code that it runs. */
#pragma once

#include <glib.h>

#include "stacks/unwind/root.h"
#include "stacks/unwind/runtime_unwinder.h"

struct rule_chunk {
	uint32_t count;
	/* In order; the first starts at 0. */
	struct rule rules[];
};

struct rule_table;
typedef struct rule_store rule_store;

struct rule_store *rule_store_new(runtime_unwinder_finder *find_runtime);
void rule_store_free(struct rule_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rule_store, rule_store_free)

/* Lives as long as @store. @image must be readable. */
struct rule_table *rule_store_table(struct rule_store *store, struct image *image);
/* Never NULL. */
const struct runtime_unwinder *rule_store_runtime(struct rule_store *store, struct image *image);

/* The chunk that holds @address, or NULL outside the image's code. Lives as long as the table. */
const struct rule_chunk *rule_table_chunk(struct rule_table *table, struct file_address address);
struct rule rule_table_find(struct rule_table *table, struct file_address address);

/* code_rule_from_function_start(), remembered. */
struct entry_rule rule_table_by_function_start(struct rule_table *table,
					       struct file_address address, uint64_t sp);

/* The image's instructions and rules, by file address. Ask again for each search: only then is a
 * change to the file noticed. */
struct code rule_table_code(struct rule_table *table);
