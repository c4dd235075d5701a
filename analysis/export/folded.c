/* Folded stacks: "root;...;leaf COUNT", one line for each distinct chain of names, in order. */
#include <inttypes.h>
#include <string.h>

#include "analysis/export/formats.h"
#include "base/text/printable.h"

struct folding {
	struct blob_table names;
	/* A tree whose values are names. */
	struct key_table chains;
	/* By chain. */
	uint64_t *weights;
};

static uint32_t intern_name(struct blob_table *names, const char *text, bool is_kernel)
{
	g_autoptr(GString) name = g_string_new(NULL);
	printable_append(name, text);
	g_strdelimit(name->str, ";", ':');
	if (is_kernel)
		g_string_append(name, "_[k]");
	return blob_table_intern(names, name->str, name->len, NULL);
}

/* The name of each function. A text that many functions share is read once. */
static uint32_t *intern_names(const struct profile *profile, struct blob_table *names)
{
	uint32_t function_count = blob_table_count(&profile->functions);
	uint32_t *name_of = g_new(uint32_t, function_count + 1);
	g_autofree uint32_t *by_text =
		g_new0(uint32_t, 2 * ((size_t)blob_table_count(&profile->strings) + 1));
	for (uint32_t id = 1; id <= function_count; id++) {
		const struct profile_function *function = profile_function(profile, id);
		bool is_kernel = function->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL;
		uint32_t *name = &by_text[2 * (size_t)function->name + is_kernel];
		if (!*name)
			*name = intern_name(names, profile_string(profile, function->name),
					    is_kernel);
		name_of[id] = *name;
	}
	return name_of;
}

static void fold(const struct profile *profile, struct folding *folding)
{
	g_autofree uint32_t *name_of = intern_names(profile, &folding->names);
	g_autofree uint32_t *chain_of = g_new0(uint32_t, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		const struct profile_frame *frame =
			profile_frame(profile, profile_stack_frame(profile, id));
		uint32_t chain = chain_of[profile_stack_parent(profile, id)];
		for (uint32_t i = frame->line_count; i-- > 0;)
			chain = key_table_intern_child(&folding->chains, chain,
						       name_of[frame->lines[i].function]);
		chain_of[id] = chain;
	}

	folding->weights = g_new0(uint64_t, folding->chains.count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		folding->weights[chain_of[row.stack]] += row.amount.weight;
	}
}

static const struct blob *name_of_chain(const struct folding *folding, uint32_t chain)
{
	return blob_table_get(&folding->names, folding->chains.keys[chain].wide);
}

static int compare_names_backwards(const void *a, const void *b, void *folding)
{
	return strcmp(name_of_chain(folding, *(const uint32_t *)b)->data,
		      name_of_chain(folding, *(const uint32_t *)a)->data);
}

struct node {
	uint32_t first_child, next_sibling;
	/* The length of the chain's text, once it has been visited. */
	size_t length;
};

static struct node *link_children(const struct key_table *chains)
{
	struct node *nodes = g_new0(struct node, chains->count + 1);
	for (uint32_t id = 1; id <= chains->count; id++) {
		struct node *parent = &nodes[chains->keys[id].narrow];
		nodes[id].next_sibling = parent->first_child;
		parent->first_child = id;
	}
	return nodes;
}

/* Adds the children of @chain so that they come off the end of @to_visit in order. */
static void push_children(struct folding *folding, const struct node *nodes, uint32_t chain,
			  GArray *to_visit)
{
	guint start = to_visit->len;
	for (uint32_t child = nodes[chain].first_child; child; child = nodes[child].next_sibling)
		g_array_append_val(to_visit, child);
	if (to_visit->len - start > 1)
		qsort_r(&g_array_index(to_visit, uint32_t, start), to_visit->len - start,
			sizeof(uint32_t), compare_names_backwards, folding);
}

static void write_lines(struct folding *folding, struct counter counter, struct encoder *encoder)
{
	g_autofree struct node *nodes = link_children(&folding->chains);
	g_autoptr(GArray) to_visit = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GString) line = g_string_new(NULL);
	push_children(folding, nodes, 0, to_visit);
	while (to_visit->len && !encoder_has_failed(encoder)) {
		uint32_t chain = g_array_index(to_visit, uint32_t, to_visit->len - 1);
		g_array_set_size(to_visit, to_visit->len - 1);
		uint32_t parent = folding->chains.keys[chain].narrow;
		const struct blob *name = name_of_chain(folding, chain);
		g_string_truncate(line, nodes[parent].length);
		if (parent)
			g_string_append_c(line, ';');
		g_string_append_len(line, name->data, name->size);
		nodes[chain].length = line->len;

		uint64_t count = counter_take(&counter, folding->weights[chain]);
		if (count) {
			g_string_append_printf(line, " %" PRIu64 "\n", count);
			encoder_write(encoder, line->str, line->len);
		}
		push_children(folding, nodes, chain, to_visit);
	}
}

void folded_write(const struct profile *profile, struct encoder *encoder)
{
	struct folding folding;
	blob_table_init(&folding.names);
	key_table_init(&folding.chains);
	fold(profile, &folding);
	write_lines(&folding, profile_counter(profile), encoder);
	blob_table_clear(&folding.names);
	key_table_clear(&folding.chains);
	g_free(folding.weights);
}
