/* What a profile calls functions of one name, as builds and older recordings join it. */
#include "analysis/profile/distinct_names.h"
#include "analysis/profile/profile.h"
#include "proto/stream_format.h"
#include "tests/unit/suite.h"

struct function {
	const char *name, *signature, *local_file, *build;
};

/* Adds a frame of @function as a segment's end would, and returns the frame's number. */
static uint32_t add(struct profile *profile, struct function function)
{
	struct profile_function traits = {
		.bare_name = profile_intern_string(profile, function.name),
		.signature = profile_intern_string(profile, function.signature ?: ""),
		.local_file = profile_intern_string(profile, function.local_file ?: ""),
	};
	const size_t size =
		sizeof(struct profile_frame) + sizeof(struct profile_line) + sizeof(uint32_t);
	g_autofree struct profile_frame *frame = g_malloc0(size);
	frame->line_count = 1;
	frame->lines[0].function = namesakes_add(
		profile, traits, profile_intern_string(profile, function.build ?: ""));
	uint32_t id = blob_table_intern(&profile->frames, frame, size, NULL);
	namesakes_settle(profile);
	return id;
}

static uint32_t function_of(const struct profile *profile, uint32_t frame)
{
	return profile_frame(profile, frame)->lines[0].function;
}

static const char *name_of(const struct profile *profile, uint32_t frame)
{
	return profile_string(profile,
			      profile_function(profile, function_of(profile, frame))->name);
}

START_TEST(a_function_without_a_signature_joins_its_only_namesake)
{
	g_autoptr(profile) profile = profile_new();
	uint32_t first = add(profile, (struct function){ "f", .signature = "f(int)" });
	uint32_t old = add(profile, (struct function){ .name = "f" });
	ck_assert_uint_eq(function_of(profile, old), function_of(profile, first));
	ck_assert_str_eq(name_of(profile, first), "f");

	uint32_t second = add(profile, (struct function){ "f", .signature = "f(long)" });
	ck_assert_str_eq(name_of(profile, first), "f(int)");
	ck_assert_str_eq(name_of(profile, second), "f(long)");
	ck_assert_str_eq(name_of(profile, old), "f");
}

START_TEST(a_rebuild_s_hashes_and_folders_split_no_row)
{
	g_autoptr(profile) profile = profile_new();
	uint32_t before = add(profile, (struct function){ "f", "f #1a", "/old/a.c", "01" });
	uint32_t after = add(profile, (struct function){ "f", "f #2b", "/new/a.c", "02" });
	ck_assert_uint_eq(function_of(profile, before), function_of(profile, after));

	uint32_t other = add(profile, (struct function){ "f", "f #2b", "/new/b.c", "02" });
	ck_assert_uint_eq(function_of(profile, before), function_of(profile, after));
	ck_assert_str_eq(name_of(profile, after), "f (a.c)");
	ck_assert_str_eq(name_of(profile, other), "f (b.c)");
}

START_TEST(a_flood_of_long_namesakes_shares_a_row_and_says_so)
{
	g_autoptr(profile) profile = profile_new();
	g_autofree char *text = g_strnfill(STREAM_MAX_TEXT_SIZE, 'f');
	struct profile_function function = { .bare_name = profile_intern_string(profile, text) };
	function.signature = function.bare_name;
	for (; function.folded_count < 100000; function.folded_count++)
		namesakes_add(profile, function, 0);
	namesakes_settle(profile);
	ck_assert_uint_eq(profile_function(profile, 1)->name, function.bare_name);
	ck_assert_ptr_nonnull(strstr(profile_note(profile, 1), "share a row"));
}

START_TEST(shortened_signatures_keep_their_methods)
{
	g_autoptr(profile) profile = profile_new();
	g_autofree char *scope = g_strnfill(200, 's');
	const char *const cases[][3] = {
		{ "Map`2.Add", "Map`2[A,@].Add(!0)", "Map`2[B,@].Add(!0)" },
		{ "Map`2.Add", "Map`2[A,@].Add(int32)", "Map`2[A,@].Add(int64)" },
		{ "map<@>::Add", "map<@>::Add(int)", "map<@>::Add(long)" },
	};
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < 3; i++) {
		GString *text = g_string_new(cases[_i][i]);
		g_string_replace(text, "@", scope, 0);
		g_ptr_array_add(texts, g_string_free(text, FALSE));
	}
	uint32_t first =
		add(profile, (struct function){ texts->pdata[0], .signature = texts->pdata[1] });
	add(profile, (struct function){ texts->pdata[0], .signature = texts->pdata[2] });
	ck_assert_str_eq(name_of(profile, first), texts->pdata[1]);
}

static char *respell(const char *name, void *data)
{
	return g_ascii_strdown(name, -1);
}

START_TEST(a_comparison_matches_what_it_can_and_sums_the_rest)
{
	g_autoptr(profile) before = profile_new();
	g_autoptr(profile) after = profile_new();
	const struct {
		struct function before, after;
		const char *name_before, *name_after;
	} pairs[] = {
		{ { "changed", "changed(int)", "", "01" },
		  { "changed", "changed(long)", "", "02" },
		  "changed",
		  "changed" },
		{ { "unbuilt", "unbuilt(int)", "", "03" },
		  { "unbuilt", "unbuilt(long)", "", "03" },
		  "unbuilt(int)",
		  "unbuilt(long)" },
		{ { "hashed", "hashed #a", "", "01" },
		  { "hashed", "hashed #c", "", "02" },
		  "hashed",
		  "hashed" },
		{ { "hashed", "hashed #b", "", "01" },
		  { "hashed", "hashed #d", "", "02" },
		  "hashed",
		  "hashed" },
		{ { .name = "MANGLED" },
		  { "mangled", "mangled(int)", "", "02" },
		  "mangled",
		  "mangled" },
	};
	uint32_t frames[G_N_ELEMENTS(pairs)][2];
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		frames[i][0] = add(before, pairs[i].before);
		frames[i][1] = add(after, pairs[i].after);
	}
	namesakes_align(before, after, &(struct respeller){ .respell = respell });
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		ck_assert_str_eq(name_of(before, frames[i][0]), pairs[i].name_before);
		ck_assert_str_eq(name_of(after, frames[i][1]), pairs[i].name_after);
	}
}

static char *random_text(GRand *random, const char *start, const char *const *pieces)
{
	GString *text = g_string_new(start);
	for (int count = g_rand_int_range(random, 0, 4); count; count--)
		g_string_append(text, pieces[g_rand_int_range(random, 0, 5)]);
	return g_string_free(text, FALSE);
}

START_TEST(functions_of_one_build_share_a_name_only_if_they_are_equal)
{
	static const char *const words[] = { "<", "a", "(é)", "...",
					     ", a_name_that_is_long_enough_to_be_left_out, " };
	static const char *const folders[] = { "a/", "b/", "aa/", "/", "c" };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < 3000; round++) {
		struct namesake members[4];
		for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
			g_autofree char *signature = random_text(random, "f", words);
			g_autofree char *folder = random_text(random, "/", folders);
			members[i] =
				(struct namesake){ g_strdup_printf("%s #%d", signature,
								   g_rand_boolean(random)),
						   g_strconcat(folder, "x.c", NULL), .build = "" };
		}
		distinct_names_give("f", members, G_N_ELEMENTS(members));
		for (struct namesake *a = members; a < members + G_N_ELEMENTS(members); a++) {
			ck_assert(g_utf8_validate(a->name, -1, NULL));
			for (struct namesake *b = a + 1; b < members + G_N_ELEMENTS(members); b++)
				ck_assert_msg(g_str_equal(a->name, b->name) ==
						      (g_str_equal(a->signature, b->signature) &&
						       g_str_equal(a->local_file, b->local_file)),
					      "%s and %s", a->name, b->name);
			g_free((char *)a->signature);
			g_free((char *)a->local_file);
			g_free(a->name);
		}
	}
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_function_without_a_signature_joins_its_only_namesake);
	tcase_add_test(tests, a_rebuild_s_hashes_and_folders_split_no_row);
	tcase_add_test(tests, a_flood_of_long_namesakes_shares_a_row_and_says_so);
	tcase_add_loop_test(tests, shortened_signatures_keep_their_methods, 0, 3);
	tcase_add_test(tests, a_comparison_matches_what_it_can_and_sums_the_rest);
	tcase_add_test(tests, functions_of_one_build_share_a_name_only_if_they_are_equal);
}
