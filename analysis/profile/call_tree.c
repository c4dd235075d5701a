/* Decides which functions of different profiles are the same, and unfolds inlined calls. */
#include "analysis/profile/call_tree.h"

#include <string.h>

#include "analysis/profile/namesakes.h"

#define NUMBERED_MARK " (matched by number)"

struct call_tree *call_tree_new(bool has_lines)
{
	struct call_tree *tree = g_new0(struct call_tree, 1);
	blob_table_init(&tree->strings);
	key_table_init(&tree->function_keys);
	key_table_init(&tree->places);
	key_table_init(&tree->nodes);
	tree->functions = g_array_new(FALSE, TRUE, sizeof(struct tree_function));
	tree->has_lines = has_lines;
	return tree;
}

static GHashTable *new_text_set(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static GHashTable *list_builds(const struct profile *profile, GHashTable *among)
{
	GHashTable *builds = new_text_set();
	for (uint32_t id = 1; id <= blob_table_count(&profile->mappings); id++) {
		const char *build = profile_string(profile, profile_mapping(profile, id)->build_id);
		if (*build && (!among || g_hash_table_contains(among, build)))
			g_hash_table_add(builds, g_strdup(build));
	}
	return builds;
}

/* "libssl" of libssl.so.3, libssl.so.3.1 and libssl-3.2.so. */
static char *module_without_version(const struct profile *profile, uint32_t module)
{
	const char *name = profile_string(profile, module), *end = name;
	while (*end && !g_str_has_prefix(end, ".so") &&
	       !((*end == '-' || *end == '.') && g_ascii_isdigit(end[1])))
		end++;
	return g_strndup(name, end - name);
}

/* Returns @profile's modules, and adds to @ambiguous_names. */
static GHashTable *list_modules(const struct profile *profile, GHashTable *ambiguous_names)
{
	GHashTable *modules = new_text_set();
	g_autofree uint32_t *module_of_name =
		g_new0(uint32_t, blob_table_count(&profile->strings) + 1);
	for (uint32_t id = 1; id <= blob_table_count(&profile->functions); id++) {
		const struct profile_function *function = profile_function(profile, id);
		uint32_t *module = &module_of_name[function->name];
		if (*module && *module != function->module)
			g_hash_table_add(ambiguous_names,
					 g_strdup(profile_string(profile, function->name)));
		*module = function->module;
		g_hash_table_add(modules, module_without_version(profile, function->module));
	}
	return modules;
}

static gboolean is_missing_from(void *text, void *value, void *set)
{
	return !g_hash_table_contains(set, text);
}

struct call_tree *call_tree_new_for_comparing(const struct profile *before,
					      const struct profile *after)
{
	struct call_tree *tree = call_tree_new(false);
	g_autoptr(GHashTable) earlier = list_builds(before, NULL);
	tree->shared_builds = list_builds(after, earlier);
	tree->has_foreign_side = before->foreign || after->foreign;
	tree->ambiguous_names = new_text_set();
	tree->numbered_names = g_regex_new(NUMBERED_NAMES, G_REGEX_RAW, 0, NULL);
	tree->shared_modules = list_modules(before, tree->ambiguous_names);
	g_autoptr(GHashTable) later = list_modules(after, tree->ambiguous_names);
	g_hash_table_foreach_remove(tree->shared_modules, is_missing_from, later);
	return tree;
}

void call_tree_free(struct call_tree *tree)
{
	blob_table_clear(&tree->strings);
	key_table_clear(&tree->function_keys);
	key_table_clear(&tree->places);
	key_table_clear(&tree->nodes);
	g_array_unref(tree->functions);
	g_clear_pointer(&tree->shared_builds, g_hash_table_unref);
	g_clear_pointer(&tree->shared_modules, g_hash_table_unref);
	g_clear_pointer(&tree->ambiguous_names, g_hash_table_unref);
	g_clear_pointer(&tree->numbered_names, g_regex_unref);
	g_free(tree);
}

uint32_t call_tree_intern(struct call_tree *tree, const char *text)
{
	return *text ? blob_table_intern(&tree->strings, text, strlen(text), NULL) : 0;
}

/* One profile on its way into the tree. */
struct addition {
	struct call_tree *tree;
	const struct profile *profile;
	/* The tree's numbers, by the profile's; 0 until needed. A function has two, the second for
	 * the builds that both sides of a comparison have. */
	uint32_t *strings, *functions;
};

static uint32_t add_string(struct addition *addition, uint32_t id)
{
	if (!addition->strings[id])
		addition->strings[id] =
			call_tree_intern(addition->tree, profile_string(addition->profile, id));
	return addition->strings[id];
}

/* Runtimes put addresses in the names of generated code, as in Main$$Lambda/0x00007f1c. */
static char *without_addresses(const char *name)
{
	GString *kept = g_string_new(NULL);
	for (const char *address; (address = strstr(name, "0x"));) {
		g_string_append_len(kept, name, address + 2 - name);
		name = address + 2 + strspn(address + 2, "0123456789abcdef");
	}
	return g_string_free(g_string_append(kept, name), FALSE);
}

static bool is_in_both_sides(const struct addition *addition, const struct profile_frame *frame)
{
	const struct profile *profile = addition->profile;
	return g_hash_table_contains(
		addition->tree->shared_builds,
		profile_string(profile, profile_mapping(profile, frame->mapping)->build_id));
}

/* A name that holds in both sides of a comparison. */
static uint32_t lasting_name(struct addition *addition, const struct profile_frame *frame,
			     const struct profile_function *function)
{
	const struct profile *profile = addition->profile;
	const char *module = profile_string(profile, function->module);
	const char *name = profile_string(profile, function->name);
	/* An export gives a made-up name like any other. */
	bool is_made_up = frame->source < NAME_FROM_SYMBOL_TABLE ||
			  (profile->foreign && *module && g_str_has_prefix(name, module) &&
			   g_str_has_prefix(name + strlen(module), "+0x"));
	g_autofree char *lasting = NULL;
	if (function->kind != PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE)
		lasting = without_addresses(name);
	else if (is_made_up && strstr(name, "+0x") && !is_in_both_sides(addition, frame))
		lasting = g_strdup_printf("[%s]", module);
	return call_tree_intern(addition->tree, lasting ?: name);
}

/* A rebuilt file often has another path or name, as in build-old/app or app-new. So a function's
 * module counts only where its name is not enough, and only if both sides have that module. */
static uint32_t lasting_module(struct addition *addition, const struct profile_function *function)
{
	struct call_tree *tree = addition->tree;
	if (!g_hash_table_contains(tree->ambiguous_names,
				   profile_string(addition->profile, function->name)))
		return 0;
	g_autofree char *module = module_without_version(addition->profile, function->module);
	return g_hash_table_contains(tree->shared_modules, module) ? call_tree_intern(tree, module)
								   : 0;
}

/* The numbers of the kernel's statics are their places. */
static bool is_matched_by_number(const struct addition *addition, const struct profile_frame *frame,
				 const char *name)
{
	return addition->tree->shared_builds &&
	       frame->kind != PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL &&
	       !is_in_both_sides(addition, frame) &&
	       g_regex_match(addition->tree->numbered_names, name, 0, NULL);
}

static uint32_t add_function(struct addition *addition, const struct profile_frame *frame,
			     uint32_t id)
{
	struct call_tree *tree = addition->tree;
	bool is_shared = tree->shared_builds && is_in_both_sides(addition, frame);
	uint32_t *known = &addition->functions[2 * (size_t)id + is_shared];
	if (*known)
		return *known;
	const struct profile_function *from = profile_function(addition->profile, id);
	struct tree_function function = {
		.name = tree->shared_builds ? lasting_name(addition, frame, from)
					    : add_string(addition, from->name),
		.path = add_string(addition, from->path),
		.module = add_string(addition, from->module),
		.kind = from->kind,
	};
	function.bare_name = from->bare_name == from->name ? function.name
							   : add_string(addition, from->bare_name);
	uint64_t path = tree->shared_builds ? lasting_module(addition, from) : function.path;
	/* A recording from a perf map has the same methods as compiled code. */
	uint32_t kind = shown_kind(from->kind, frame->traits & (TRAIT_BYTECODE | TRAIT_COMPILED));
	/* Other formats do not tell how a function ran. */
	if (tree->has_foreign_side && kind != PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL)
		kind = PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE;
	bool is_new;
	uint32_t number = key_table_intern(
		&tree->function_keys, (struct key){ path << 32 | function.name, kind }, &is_new);
	g_array_set_size(tree->functions, tree->function_keys.count + 1);
	function.is_inlined = is_new || tree_function(tree, number)->is_inlined;
	if (!is_new)
		function.kind = tree_function(tree, number)->kind;
	const char *name = tree_string(tree, function.name);
	if (tree_function(tree, number)->numbered_name ||
	    is_matched_by_number(addition, frame, name)) {
		g_autofree char *marked = g_strconcat(name, NUMBERED_MARK, NULL);
		function.numbered_name = function.name;
		function.name = call_tree_intern(tree, marked);
	}
	*tree_function(tree, number) = function;
	return *known = number;
}

/* Appends the places of @frame, outermost first. */
static void add_places(struct addition *addition, const struct profile_frame *frame, GArray *places)
{
	struct call_tree *tree = addition->tree;
	for (uint32_t i = frame->line_count; i-- > 0;) {
		const struct profile_line *line = &frame->lines[i];
		uint32_t function = add_function(addition, frame, line->function);
		struct tree_function *seen = tree_function(tree, function);
		if (i + 1 == frame->line_count)
			seen->is_inlined = false;
		seen->kind = shown_kind(seen->kind, frame->traits & TRAIT_COMPILED);
		uint64_t file = tree->has_lines ? add_string(addition, line->file) : 0;
		struct key key = { file << 32 | function, tree->has_lines ? line->line : 0 };
		uint32_t place = key_table_intern(&tree->places, key, NULL);
		g_array_append_val(places, place);
	}
}

uint32_t *call_tree_add_stacks(struct call_tree *tree, const struct profile *profile)
{
	g_autofree uint32_t *strings = g_new0(uint32_t, blob_table_count(&profile->strings) + 1);
	g_autofree uint32_t *functions =
		g_new0(uint32_t, 2 * ((size_t)blob_table_count(&profile->functions) + 1));
	struct addition addition = { tree, profile, strings, functions };

	uint32_t frame_count = blob_table_count(&profile->frames);
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree guint *ends = g_new0(guint, frame_count + 1);
	for (uint32_t id = 1; id <= frame_count; id++) {
		add_places(&addition, profile_frame(profile, id), places);
		ends[id] = places->len;
	}

	uint32_t *by_stack = g_new0(uint32_t, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		uint32_t frame = profile_stack_frame(profile, id);
		uint32_t node = by_stack[profile_stack_parent(profile, id)];
		for (guint i = ends[frame - 1]; i < ends[frame]; i++)
			node = key_table_intern_child(&tree->nodes, node,
						      g_array_index(places, uint32_t, i));
		by_stack[id] = node;
	}
	return by_stack;
}

uint32_t *call_tree_add(struct call_tree *tree, const struct profile *profile)
{
	g_autofree uint32_t *by_stack = call_tree_add_stacks(tree, profile);
	uint32_t *by_row = g_new0(uint32_t, profile->rows.count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++)
		by_row[id] = by_stack[profile_row(profile, id).stack];
	return by_row;
}

struct tree_visit *call_tree_walk(const struct call_tree *tree)
{
	uint32_t count = tree->nodes.count;
	/* First each node's descendants; then, once it is placed, where its next child goes. */
	g_autofree uint32_t *next = g_new0(uint32_t, count + 1);
	g_autofree uint32_t *depths = g_new0(uint32_t, count + 1);
	for (uint32_t node = count; node > 0; node--)
		next[tree_node_parent(tree, node)] += next[node] + 1;
	next[0] = 1;

	struct tree_visit *visits = g_new0(struct tree_visit, count + 1);
	for (uint32_t node = 1; node <= count; node++) {
		uint32_t parent = tree_node_parent(tree, node), position = next[parent];
		next[parent] += next[node] + 1;
		next[node] = position + 1;
		depths[node] = depths[parent] + 1;
		visits[position] = (struct tree_visit){ node, depths[node] };
	}
	return visits;
}
