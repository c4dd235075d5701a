/* Lists the functions that profd finds in a file, under the names that a profile would show. */
#pragma once

#include "analysis/profile/distinct_names.h"
#include "stacks/symbols/image_names.h"
#include "stacks/target/image/safe_open.h"
#include "tests/unit/symbols/scratch.h"

static inline int compare_texts(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Arrays of struct namesake by bare name, from every address of the file's code. */
static inline GHashTable *find_namesakes(struct elf_file *file, struct image_names *names,
					 const char *word)
{
	GHashTable *groups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	const Elf64_Shdr *code = elf_file_section(file, ".text");
	for (uint64_t address = code->sh_addr; address < code->sh_addr + code->sh_size; address++) {
		struct frame_name name;
		image_names_find(names, (struct file_address){ address }, &name);
		for (const struct source_line *line = name.lines; line < name.lines + name.count;
		     line++) {
			if (!strstr(line->function, word))
				continue;
			if (!g_hash_table_contains(groups, line->function))
				g_hash_table_insert(
					groups, (void *)line->function,
					g_array_new(FALSE, FALSE, sizeof(struct namesake)));
			struct namesake member = { line->signature, line->local_file ?: "",
						   line->folded_count, line->maybe_folded_count,
						   .build = "" };
			if (line->signature)
				g_array_append_val(g_hash_table_lookup(groups, line->function),
						   member);
		}
	}
	return groups;
}

/* Those whose bare names hold @word, sorted, with " | " between them. */
static inline char *list_functions(const char *path, const char *word)
{
	g_autoptr(demangler) demangler = demangler_new();
	struct name_pool pool = { g_string_chunk_new(1024), demangler };
	g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
	g_autoptr(elf_file) file = elf_file_open(OWN_ROOT, whole_path);
	struct debug_search search = { whole_path, &file->build_id, file, .root = OWN_ROOT };
	struct image_names *names = image_names_open(&search, NULL, false, &pool);
	g_autoptr(GHashTable) groups = find_namesakes(file, names, word);

	g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GHashTableIter each;
	g_hash_table_iter_init(&each, groups);
	for (void *bare_name, *value; g_hash_table_iter_next(&each, &bare_name, &value);) {
		GArray *members = value;
		distinct_names_give(bare_name, (struct namesake *)members->data, members->len);
		for (guint i = 0; i < members->len; i++)
			g_hash_table_add(shown, g_array_index(members, struct namesake, i).name);
		if (!members->len)
			g_hash_table_add(shown, g_strdup(bare_name));
	}
	image_names_free(names);
	g_string_chunk_free(pool.texts);
	guint count;
	g_autofree char **list = (char **)g_hash_table_get_keys_as_array(shown, &count);
	qsort(list, count, sizeof(*list), compare_texts);
	return g_strjoinv(" | ", list);
}

#define ASSERT_FUNCTIONS(path, word, expected)                       \
	do {                                                         \
		g_autofree char *found = list_functions(path, word); \
		ck_assert_str_eq(found, expected);                   \
	} while (0)
