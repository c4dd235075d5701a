/* Random mappings and unmappings, against a model that keeps one entry for each page. */
#include "stacks/target/address_space.h"
#include "tests/unit/suite.h"

#define PAGE UINT64_C(4096)
#define PAGES 48
#define STEPS 400

/* NULL is code that has no file. */
static const char *const paths[] = { NULL, "/lib/a.so", "/lib/b.so" };

struct page {
	bool is_mapped;
	const char *path;
	uint64_t inode, file_offset;
};

static bool same_meaning(const struct page *a, const struct page *b)
{
	return a->is_mapped == b->is_mapped && g_strcmp0(a->path, b->path) == 0 &&
	       (!a->path || (a->inode == b->inode && a->file_offset == b->file_offset));
}

static struct page page_at(struct address_space *space, uint64_t address)
{
	const struct mapping *found =
		address_space_find(space, (struct process_address){ address });
	if (!found)
		return (struct page){ 0 };
	uint64_t into = (address & -PAGE) - found->file.start.value;
	return (struct page){ true, found->file.path, found->file.inode,
			      found->file_offset + into };
}

static bool matches(struct address_space *space, const struct page *model)
{
	for (uint64_t i = 0; i < PAGES; i++) {
		struct page first = page_at(space, i * PAGE),
			    last = page_at(space, (i + 1) * PAGE - 1);
		if (!same_meaning(&first, &model[i]) || !same_meaning(&last, &model[i]))
			return false;
	}
	uint64_t end = 0;
	for (guint i = 0; i < space->mappings->len; i++) {
		const struct mapped_file *file =
			&g_array_index(space->mappings, struct mapping, i).file;
		if (file->start.value < end || file->end.value <= file->start.value)
			return false;
		end = file->end.value;
	}
	return end <= PAGES * PAGE;
}

/* Returns whether an address that held code now means something else. */
static bool change_at_random(GRand *random, struct address_space *space, struct page *model)
{
	uint64_t first = g_rand_int_range(random, 0, PAGES),
		 length = g_rand_int_range(random, 1, 9);
	uint64_t end = MIN(first + length, PAGES);
	struct page page = { 0 };
	if (g_rand_int_range(random, 0, 4)) {
		/* Few choices, so that a file is often mapped over itself. */
		page = (struct page){ true, paths[g_rand_int_range(random, 0, 3)],
				      g_rand_int_range(random, 1, 3),
				      (first + g_rand_boolean(random)) * PAGE };
		g_autofree char *path = g_strdup(page.path);
		struct mapped_file file = { .path = path,
					    .inode = page.inode,
					    .start = { first * PAGE },
					    .end = { end * PAGE } };
		address_space_map(space, &file, page.file_offset, 0);
	} else {
		address_space_unmap(space, first * PAGE, end * PAGE, 0);
	}

	bool has_changed = false;
	for (uint64_t i = first; i < end; i++, page.file_offset += PAGE) {
		has_changed |= model[i].is_mapped && !same_meaning(&model[i], &page);
		model[i] = page;
	}
	return has_changed;
}

START_TEST(follows_the_model_and_stamps_each_change_of_meaning)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	struct page model[PAGES] = { 0 };
	struct address_space space, child;
	address_space_init(&space, 1);
	for (int step = 0; step < STEPS; step++) {
		uint64_t stamp = space.stamp;
		bool has_changed = change_at_random(random, &space, model);
		ck_assert_msg(matches(&space, model), "step %d", step);
		ck_assert_msg((space.stamp > stamp) == has_changed, "step %d", step);
	}

	address_space_init(&child, 1);
	address_space_inherit(&child, &space);
	address_space_clear(&space);
	ck_assert(matches(&child, model));
	address_space_clear(&child);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, follows_the_model_and_stamps_each_change_of_meaning, 0, 20);
}
