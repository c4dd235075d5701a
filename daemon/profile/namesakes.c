/* Decides which functions must be told apart; distinct_names.c finds the words. */
#include "daemon/profile/namesakes.h"

#include "daemon/profile/distinct_names.h"
#include "daemon/profile/profile.h"

struct entry {
	struct profile_function function;
	/* The one before it in its group, or 0. */
	uint32_t previous;
	/* For a function without a signature: the only namesake that has one, or 0. */
	uint32_t same_as;
};

struct group {
	uint32_t last;
	bool has_changed;
};

struct namesakes {
	/* Of struct entry, by function. */
	GPtrArray *entries;
	/* A key is a path and a bare name, and a kind. Its struct group has the same number. */
	struct key_table keys;
	GArray *groups, *changed_groups;
};

struct namesakes *namesakes_new(void)
{
	struct namesakes *namesakes = g_new(struct namesakes, 1);
	namesakes->entries = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(namesakes->entries, g_new0(struct entry, 1));
	key_table_init(&namesakes->keys);
	namesakes->groups = g_array_new(FALSE, TRUE, sizeof(struct group));
	namesakes->changed_groups = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	return namesakes;
}

void namesakes_free(struct namesakes *namesakes)
{
	g_ptr_array_unref(namesakes->entries);
	key_table_clear(&namesakes->keys);
	g_array_unref(namesakes->groups);
	g_array_unref(namesakes->changed_groups);
	g_free(namesakes);
}

static struct entry *entry_at(const struct namesakes *namesakes, uint32_t id)
{
	return namesakes->entries->pdata[id];
}

const struct profile_function *namesakes_function(const struct namesakes *namesakes, uint32_t id)
{
	return &entry_at(namesakes, id)->function;
}

uint32_t namesakes_add(struct profile *profile, struct profile_function function)
{
	struct namesakes *namesakes = profile->namesakes;
	function.name = function.bare_name;
	bool is_new;
	uint32_t id = blob_table_intern(&profile->functions, &function, sizeof(function), &is_new);
	if (!is_new)
		return entry_at(namesakes, id)->same_as ?: id;

	struct key key = { (uint64_t)function.path << 32 | function.bare_name, function.kind };
	uint32_t number = key_table_intern(&namesakes->keys, key, NULL);
	g_array_set_size(namesakes->groups, namesakes->keys.count + 1);
	struct group *group = &g_array_index(namesakes->groups, struct group, number);
	struct entry entry = { .function = function, .previous = group->last };
	g_ptr_array_add(namesakes->entries, g_memdup2(&entry, sizeof(entry)));
	if (!group->has_changed && (group->last || function.folded_count)) {
		group->has_changed = true;
		g_array_append_val(namesakes->changed_groups, number);
	}
	return group->last = id;
}

static void add_member(GArray *members, struct profile *profile, uint32_t id)
{
	struct profile_function *function = &entry_at(profile->namesakes, id)->function;
	function->name = function->bare_name;
	struct namesake member = { .profile = profile, .function = function };
	if (function->signature)
		g_array_append_val(members, member);
}

/* Returns whether two of its functions turned out to be one. */
static bool settle_group(struct profile *profile, struct group *group, GArray *members)
{
	uint32_t known = 0, unknown = 0;
	group->has_changed = false;
	g_array_set_size(members, 0);
	for (uint32_t id = group->last; id; id = entry_at(profile->namesakes, id)->previous) {
		add_member(members, profile, id);
		*(profile_function(profile, id)->signature ? &known : &unknown) = id;
	}
	distinct_names_give(members);
	/* Older streams have no signatures, and terse DWARF has none for inlined calls. */
	bool are_one = unknown && members->len == 1;
	if (unknown)
		entry_at(profile->namesakes, unknown)->same_as = are_one ? known : 0;
	return are_one;
}

static void renumber_frames(struct profile *profile)
{
	for (uint32_t id = 1; id <= blob_table_count(&profile->frames); id++) {
		struct profile_frame *frame = (struct profile_frame *)profile_frame(profile, id);
		for (uint32_t i = 0; i < frame->line_count; i++) {
			uint32_t *function = &frame->lines[i].function;
			*function = entry_at(profile->namesakes, *function)->same_as ?: *function;
		}
	}
}

void namesakes_settle(struct profile *profile)
{
	struct namesakes *namesakes = profile->namesakes;
	g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct namesake));
	bool has_joined = false;
	for (guint i = 0; i < namesakes->changed_groups->len; i++) {
		uint32_t number = g_array_index(namesakes->changed_groups, uint32_t, i);
		has_joined |= settle_group(
			profile, &g_array_index(namesakes->groups, struct group, number), members);
	}
	g_array_set_size(namesakes->changed_groups, 0);
	if (has_joined)
		renumber_frames(profile);
}

/* Both sides' functions of one bare name, whichever file they are in. */
struct pairing {
	GArray *members;
	/* Whether a side has a function that nothing but the bare name describes. */
	bool is_vague;
};

static void free_pairing(void *data)
{
	struct pairing *pairing = data;
	g_array_unref(pairing->members);
	g_free(pairing);
}

static void add_side(GHashTable *pairings, struct profile *profile)
{
	for (uint32_t id = 1; id <= blob_table_count(&profile->functions); id++) {
		const struct entry *entry = entry_at(profile->namesakes, id);
		if (entry->same_as)
			continue;
		const char *name = profile_string(profile, entry->function.bare_name);
		struct pairing *pairing = g_hash_table_lookup(pairings, name);
		if (!pairing) {
			pairing = g_new0(struct pairing, 1);
			pairing->members = g_array_new(FALSE, FALSE, sizeof(struct namesake));
			g_hash_table_insert(pairings, (void *)name, pairing);
		}
		pairing->is_vague |= !entry->function.signature;
		add_member(pairing->members, profile, id);
	}
}

void namesakes_align(struct profile *before, struct profile *after)
{
	g_autoptr(GHashTable) pairings =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_pairing);
	add_side(pairings, before);
	add_side(pairings, after);
	GHashTableIter each;
	g_hash_table_iter_init(&each, pairings);
	for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
		const struct pairing *pairing = value;
		/* Otherwise all keep the bare name, and their sums are compared. */
		if (!pairing->is_vague)
			distinct_names_give(pairing->members);
	}
}
