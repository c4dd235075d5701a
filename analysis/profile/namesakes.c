/* Decides which functions must be told apart; distinct_names.c finds the words. */
#include "analysis/profile/namesakes.h"

#include "analysis/profile/distinct_names.h"
#include "analysis/profile/profile.h"

/* A small stream can pair many long signatures with many files, and each pair needs a name. */
#define TEXT_BUDGET ((size_t)256 << 20)

#define KERNEL PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL

struct entry {
	struct profile_function function;
	/* The one before it in its group, or 0. */
	uint32_t previous;
	/* A namesake that is shown under the same name, and gets its samples; or 0. */
	uint32_t same_as;
	uint32_t last_sighting;
};

struct group {
	uint32_t last, first_build;
	bool has_changed;
};

/* A line of a frame that was given to its function's namesake. */
struct moved_line {
	uint32_t frame, index, function;
};

struct namesakes {
	/* Of struct entry, by function. */
	GPtrArray *entries;
	/* A key is a path and a bare name, and a kind. Its struct group has the same number. */
	struct key_table keys;
	GArray *groups, *changed_groups;
	/* A key is a build id and a function in that build. By its number, the function's one
	 * before. */
	struct key_table sightings;
	GArray *earlier_sightings;
	/* Of struct moved_line, from the frames up to this number. */
	GArray *moved_lines;
	uint32_t moved_until;
	bool has_joined;
	/* NULL until a function is seen in a second build. */
	GRegex *numbered_names;
};

struct namesakes *namesakes_new(void)
{
	struct namesakes *namesakes = g_new0(struct namesakes, 1);
	namesakes->entries = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(namesakes->entries, g_new0(struct entry, 1));
	key_table_init(&namesakes->keys);
	namesakes->groups = g_array_new(FALSE, TRUE, sizeof(struct group));
	namesakes->changed_groups = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	key_table_init(&namesakes->sightings);
	namesakes->earlier_sightings = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	g_array_set_size(namesakes->earlier_sightings, 1);
	namesakes->moved_lines = g_array_new(FALSE, FALSE, sizeof(struct moved_line));
	return namesakes;
}

void namesakes_free(struct namesakes *namesakes)
{
	g_ptr_array_unref(namesakes->entries);
	key_table_clear(&namesakes->keys);
	g_array_unref(namesakes->groups);
	g_array_unref(namesakes->changed_groups);
	key_table_clear(&namesakes->sightings);
	g_array_unref(namesakes->earlier_sightings);
	g_array_unref(namesakes->moved_lines);
	g_clear_pointer(&namesakes->numbered_names, g_regex_unref);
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

/* For a function whose name another build has too. A mark in that name would keep Go's compiler
 * from finding it in a merged profile. */
static void note_if_numbered(struct profile *profile, const struct profile_function *function)
{
	GRegex **numbered = &profile->namesakes->numbered_names;
	*numbered = *numbered ?: g_regex_new(NUMBERED_NAMES, G_REGEX_RAW, 0, NULL);
	const char *name = profile_string(profile, function->signature ?: function->bare_name);
	if (function->kind == KERNEL || !g_regex_match(*numbered, name, 0, NULL))
		return;
	g_autofree char *note = g_strdup_printf(
		"the rows of lambdas and other numbered functions in %.255s are uncertain: they "
		"add "
		"up several builds, in which one number may mean different functions.\n"
		"Go by their callers' totals, or read one build at a time.",
		profile_string(profile, function->module));
	profile_add_note(profile, note);
}

uint32_t namesakes_add(struct profile *profile, struct profile_function function, uint32_t build_id)
{
	struct namesakes *namesakes = profile->namesakes;
	function.name = function.bare_name;
	bool is_new, is_new_in_build;
	uint32_t id = blob_table_intern(&profile->functions, &function, sizeof(function), &is_new);
	uint32_t sighting = key_table_intern(&namesakes->sightings, (struct key){ build_id, id },
					     &is_new_in_build);
	if (!is_new_in_build)
		return id;

	struct key key = { (uint64_t)function.path << 32 | function.bare_name, function.kind };
	uint32_t number = key_table_intern(&namesakes->keys, key, NULL);
	struct group *group = ARRAY_ENTRY(namesakes->groups, struct group, number);
	if (!group->last)
		group->first_build = build_id;
	if (build_id != group->first_build)
		note_if_numbered(profile, &function);
	if (is_new) {
		struct entry entry = { .function = function, .previous = group->last };
		g_ptr_array_add(namesakes->entries, g_memdup2(&entry, sizeof(entry)));
		group->last = id;
	}
	g_array_append_val(namesakes->earlier_sightings, entry_at(namesakes, id)->last_sighting);
	entry_at(namesakes, id)->last_sighting = sighting;
	if (!group->has_changed && (entry_at(namesakes, group->last)->previous ||
				    function.folded_count || function.maybe_folded_count)) {
		group->has_changed = true;
		g_array_append_val(namesakes->changed_groups, number);
	}
	return id;
}

struct member {
	struct profile *profile;
	struct profile_function *function;
	const char *build;
};

/* Once for each build that has the function. In a comparison, @side stands for the build of a file
 * without an id, and for the kernel's, which may have been rebuilt under one release. */
static void add_members(GArray *members, struct profile *profile, uint32_t id, const char *side)
{
	const struct namesakes *namesakes = profile->namesakes;
	struct entry *entry = entry_at(namesakes, id);
	for (uint32_t sighting = entry->last_sighting; sighting;
	     sighting = g_array_index(namesakes->earlier_sightings, uint32_t, sighting)) {
		uint32_t build_id = (uint32_t)namesakes->sightings.keys[sighting].wide;
		if (*side && entry->function.kind == KERNEL)
			build_id = 0;
		struct member member = { profile, &entry->function,
					 build_id ? profile_string(profile, build_id) : side };
		g_array_append_val(members, member);
	}
}

static void give_bare_name(const char *bare_name, const GArray *members)
{
	const struct profile *profile = NULL;
	for (guint i = 0, name = 0; i < members->len; i++) {
		struct member member = g_array_index(members, struct member, i);
		if (member.profile != profile)
			name = profile_intern_string(member.profile, bare_name);
		profile = member.profile;
		member.function->name = name;
	}
}

static size_t length_of(const struct profile *profile, uint32_t string)
{
	return string ? blob_table_get(&profile->strings, string)->size : 0;
}

static bool fits_budget(const GArray *members, size_t *budget)
{
	size_t size = 0;
	for (guint i = 0; i < members->len; i++) {
		struct member member = g_array_index(members, struct member, i);
		size += length_of(member.profile, member.function->bare_name) +
			length_of(member.profile, member.function->signature) +
			length_of(member.profile, member.function->local_file);
	}
	if (size > *budget)
		return false;
	*budget -= size;
	return true;
}

static void tell_apart(const char *bare_name, const GArray *members, size_t *budget)
{
	if (!fits_budget(members, budget)) {
		give_bare_name(bare_name, members);
		profile_add_note(g_array_index(members, struct member, 0).profile,
				 "some functions of one name share a row: telling them apart needs "
				 "over 256 MiB of text.\nRead fewer recordings at once.");
		return;
	}
	g_autofree struct namesake *all = g_new(struct namesake, members->len);
	for (guint i = 0; i < members->len; i++) {
		struct member member = g_array_index(members, struct member, i);
		all[i] = (struct namesake){
			.signature = profile_string(member.profile, member.function->signature),
			.local_file = profile_string(member.profile, member.function->local_file),
			.folded_count = member.function->folded_count,
			.maybe_folded_count = member.function->maybe_folded_count,
			.is_interpreted = member.function->kind ==
					  PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED,
			.build = member.build,
		};
	}
	distinct_names_give(bare_name, all, members->len);
	for (guint i = 0; i < members->len; i++) {
		struct member member = g_array_index(members, struct member, i);
		member.function->name = profile_intern_string(member.profile, all[i].name);
		g_free(all[i].name);
	}
}

/* Those that nothing tells apart are one function. Returns whether that has changed for any. */
static bool join_equals(const struct namesakes *namesakes, const struct group *group)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
	for (uint32_t id = group->last; id; id = entry_at(namesakes, id)->previous)
		g_hash_table_insert(by_name,
				    GUINT_TO_POINTER(entry_at(namesakes, id)->function.name),
				    GUINT_TO_POINTER(id));
	bool has_changed = false;
	for (uint32_t id = group->last; id; id = entry_at(namesakes, id)->previous) {
		struct entry *entry = entry_at(namesakes, id);
		uint32_t first = GPOINTER_TO_UINT(
			g_hash_table_lookup(by_name, GUINT_TO_POINTER(entry->function.name)));
		uint32_t same_as = first == id ? 0 : first;
		has_changed |= entry->same_as != same_as;
		entry->same_as = same_as;
	}
	return has_changed;
}

/* Older streams have no signatures, and terse DWARF has none for inlined calls. Such a function
 * keeps the bare name. */
static bool settle_group(struct profile *profile, struct group *group, size_t *budget)
{
	g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct member));
	group->has_changed = false;
	for (uint32_t id = group->last; id; id = entry_at(profile->namesakes, id)->previous)
		if (profile_function(profile, id)->signature)
			add_members(members, profile, id, "");
	tell_apart(profile_string(profile, profile_function(profile, group->last)->bare_name),
		   members, budget);
	return join_equals(profile->namesakes, group);
}

static struct profile_frame *frame_to_change(struct profile *profile, uint32_t id)
{
	return (struct profile_frame *)profile_frame(profile, id);
}

static void move_lines_back(struct profile *profile)
{
	struct namesakes *namesakes = profile->namesakes;
	for (guint i = 0; i < namesakes->moved_lines->len; i++) {
		struct moved_line line =
			g_array_index(namesakes->moved_lines, struct moved_line, i);
		frame_to_change(profile, line.frame)->lines[line.index].function = line.function;
	}
	g_array_set_size(namesakes->moved_lines, 0);
	namesakes->moved_until = 0;
}

static void move_lines(struct profile *profile)
{
	struct namesakes *namesakes = profile->namesakes;
	while (namesakes->moved_until < blob_table_count(&profile->frames)) {
		struct profile_frame *frame = frame_to_change(profile, ++namesakes->moved_until);
		for (uint32_t i = 0; i < frame->line_count; i++) {
			struct moved_line line = { namesakes->moved_until, i,
						   frame->lines[i].function };
			uint32_t same_as = entry_at(namesakes, line.function)->same_as;
			if (!same_as)
				continue;
			g_array_append_val(namesakes->moved_lines, line);
			frame->lines[i].function = same_as;
		}
	}
}

void namesakes_settle(struct profile *profile)
{
	struct namesakes *namesakes = profile->namesakes;
	bool has_changed = false;
	size_t budget = TEXT_BUDGET;
	for (guint i = 0; i < namesakes->changed_groups->len; i++) {
		uint32_t number = g_array_index(namesakes->changed_groups, uint32_t, i);
		has_changed |= settle_group(
			profile, &g_array_index(namesakes->groups, struct group, number), &budget);
	}
	g_array_set_size(namesakes->changed_groups, 0);
	if (has_changed)
		move_lines_back(profile);
	namesakes->has_joined |= has_changed;
	if (namesakes->has_joined)
		move_lines(profile);
}

/* Arrays of struct member: both sides' functions of one bare name, whichever file they are in. */
static GArray *pairing_of(GHashTable *pairings, const char *bare_name)
{
	GArray *members = g_hash_table_lookup(pairings, bare_name);
	if (!members) {
		members = g_array_new(FALSE, FALSE, sizeof(struct member));
		g_hash_table_insert(pairings, (void *)bare_name, members);
	}
	return members;
}

/* A comparison goes by names alone, so a side's functions must differ across its files too. */
static void add_known(GHashTable *pairings, struct profile *profile, const char *side)
{
	for (uint32_t id = 1; id <= blob_table_count(&profile->functions); id++) {
		struct entry *entry = entry_at(profile->namesakes, id);
		if (!entry->function.signature)
			continue;
		GArray *members =
			pairing_of(pairings, profile_string(profile, entry->function.bare_name));
		add_members(members, profile, id, side);
		if (!entry->same_as)
			g_array_append_val(members,
					   ((struct member){ profile, &entry->function, side }));
	}
}

/* Their names also go into @unknown. */
static void add_unknown(GHashTable *pairings, GHashTable *unknown, struct profile *profile,
			const struct respeller *respeller)
{
	for (uint32_t id = 1; id <= blob_table_count(&profile->functions); id++) {
		const struct entry *entry = entry_at(profile->namesakes, id);
		if (entry->function.signature)
			continue;
		const char *name = profile_string(profile, entry->function.bare_name);
		g_hash_table_add(unknown, g_strdup(name));
		GArray *members = g_hash_table_lookup(pairings, name);
		g_autofree char *other = members ? NULL : respeller->respell(name, respeller->data);
		if (other)
			members = g_hash_table_lookup(pairings, other);
		if (members)
			add_members(members, profile, id, "");
	}
}

/* An export has no signatures, but its names tell namesakes apart as its recording's did. */
static bool are_aligned_already(const GArray *members, GHashTable *unknown)
{
	for (guint i = 0; i < members->len; i++) {
		struct member member = g_array_index(members, struct member, i);
		if (member.function->name != member.function->bare_name &&
		    g_hash_table_contains(unknown,
					  profile_string(member.profile, member.function->name)))
			return true;
	}
	return false;
}

void namesakes_align(struct profile *before, struct profile *after,
		     const struct respeller *respeller)
{
	g_autoptr(GHashTable) pairings =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) unknown =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	add_known(pairings, before, "before");
	add_known(pairings, after, "after");
	add_unknown(pairings, unknown, before, respeller);
	add_unknown(pairings, unknown, after, respeller);
	size_t budget = TEXT_BUDGET;
	GHashTableIter each;
	g_hash_table_iter_init(&each, pairings);
	for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);) {
		const GArray *members = value;
		if (are_aligned_already(members, unknown))
			continue;
		/* Where one has no signature, only the sums compare. Such a one came last. */
		if (g_array_index(members, struct member, members->len - 1).function->signature)
			tell_apart(name, members, &budget);
		else
			give_bare_name(name, members);
	}
}
