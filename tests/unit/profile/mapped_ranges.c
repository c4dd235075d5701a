/* The ranges of an address space, against a model that keeps each page by itself. */
#include "analysis/profile/mapped_ranges.h"
#include "tests/unit/suite.h"

#define PAGE UINT64_C(4096)
#define PAGES 64
#define STEPS 400
#define GIB (UINT64_C(1) << 30)

struct page {
	/* One of the first three. */
	enum mapping_action state;
	/* The step that last mapped or closed it, and that which owns it; or 0. */
	unsigned birth, owner;
};

struct model {
	struct page pages[PAGES];
	/* By serial. */
	struct {
		struct mapping_change change;
		enum mapping_action state;
		unsigned step;
	} remaps[3];
};

/* An owner is the count of its bytes. */
static void release(void *owner, uint64_t size, void *unused)
{
	ck_assert_uint_ge(*(uint64_t *)owner, size);
	*(uint64_t *)owner -= size;
}

static void model_remove(struct model *model, struct mapping_change change, unsigned newest)
{
	for (uint64_t at = change.start; at < change.start + change.length; at += PAGE)
		if (model->pages[at / PAGE].birth <= newest)
			model->pages[at / PAGE] = (struct page){ 0 };
}

static void model_apply(struct model *model, struct mapping_change change, unsigned step)
{
	__typeof__(&model->remaps[0]) remap = &model->remaps[change.detail];
	if (change.action == MAPPING_REMAP_BEGIN) {
		*remap = (__typeof__(*remap)){ change, model->pages[change.start / PAGE].state,
					       step };
		return;
	}
	if (change.action == MAPPING_REMAP_END) {
		if (change.length)
			model_remove(model, remap->change, remap->step);
		change.action = remap->state;
		*remap = (__typeof__(*remap)){ 0 };
	}
	for (uint64_t at = change.start; at < change.start + change.length; at += PAGE) {
		struct page *page = &model->pages[at / PAGE];
		if (change.action <= MAPPING_WRITABLE)
			*page = (struct page){ change.action, step,
					       change.action == MAPPING_WRITABLE ? step : 0 };
		else if (change.action == MAPPING_OPENED && page->state == MAPPING_RESERVED)
			*page = (struct page){ MAPPING_WRITABLE, step, step };
		else if (change.action == MAPPING_CLOSED && page->state == MAPPING_WRITABLE)
			*page = (struct page){ MAPPING_RESERVED, step, 0 };
	}
}

static void assert_same_states(const struct mapped_ranges *ranges, const struct model *model)
{
	enum mapping_action states[PAGES] = { 0 };
	g_autoptr(GArray) changes = mapped_ranges_describe(ranges);
	for (guint i = 0; i < changes->len; i++) {
		struct mapping_change change = g_array_index(changes, struct mapping_change, i);
		for (uint64_t at = 0; change.action <= MAPPING_WRITABLE && at < change.length;
		     at += PAGE)
			states[(change.start + at) / PAGE] = change.action;
	}
	bool are_same = true;
	for (unsigned i = 0; i < PAGES; i++)
		are_same &= states[i] == model->pages[i].state;
	ck_assert(are_same);
}

START_TEST(any_changes_leave_each_owner_its_pages)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(_i);
	struct mapped_ranges *ranges = mapped_ranges_new(release, NULL);
	struct model model = { 0 };
	uint64_t owned[STEPS] = { 0 }, none[STEPS] = { 0 };
	for (unsigned step = 1; step < STEPS; step++) {
		int first = g_rand_int_range(chance, 0, PAGES);
		int most = g_rand_boolean(chance) ? MIN(4, PAGES - first) : PAGES - first;
		struct mapping_change change = {
			first * PAGE, g_rand_int_range(chance, 0, most + 1) * PAGE,
			g_rand_int_range(chance, 0, MAPPING_REMAP_END + 1),
			g_rand_int_range(chance, 0, G_N_ELEMENTS(model.remaps))
		};
		owned[step] = mapped_ranges_apply(ranges, change, &owned[step]).memory;
		model_apply(&model, change, step);

		uint64_t expected[STEPS] = { 0 };
		for (unsigned i = 0; i < PAGES; i++)
			expected[model.pages[i].owner] += model.pages[i].owner ? PAGE : 0;
		ck_assert_msg(memcmp(owned, expected, sizeof(owned)) == 0, "at step %u", step);
		assert_same_states(ranges, &model);
	}
	mapped_ranges_free(ranges);
	ck_assert(memcmp(owned, none, sizeof(owned)) == 0);
}

static struct mapping_gain apply(struct mapped_ranges *ranges, enum mapping_action action,
				 uint64_t start, uint64_t length, uint64_t detail)
{
	return mapped_ranges_apply(ranges, (struct mapping_change){ start, length, action, detail },
				   NULL);
}

START_TEST(only_a_huge_range_without_a_reserve_is_sparse)
{
	struct mapped_ranges *ranges = mapped_ranges_new(release, NULL);
	ck_assert_uint_eq(apply(ranges, MAPPING_WRITABLE, 0, GIB, MAPPING_NORESERVE).sparse, GIB);
	ck_assert_uint_eq(apply(ranges, MAPPING_WRITABLE, 0, GIB - 1, MAPPING_NORESERVE).memory,
			  GIB - 1);
	ck_assert_uint_eq(apply(ranges, MAPPING_WRITABLE, 0, 8 * GIB, 0).memory, 8 * GIB);

	apply(ranges, MAPPING_RESERVED, 0, 8 * GIB, MAPPING_NORESERVE);
	ck_assert_uint_eq(apply(ranges, MAPPING_OPENED, 0, GIB / 8, MAPPING_EXECUTABLE).sparse,
			  GIB / 8);
	ck_assert_uint_eq(apply(ranges, MAPPING_OPENED, 0, 2 * GIB, 0).memory, 0);
	/* As WebAssembly's memory grows: each call covers all that it has. */
	ck_assert_uint_eq(apply(ranges, MAPPING_OPENED, 0, 2 * GIB + PAGE, 0).memory, PAGE);
	mapped_ranges_free(ranges);
}

START_TEST(a_range_ends_with_the_addresses)
{
	struct mapped_ranges *ranges = mapped_ranges_new(release, NULL);
	ck_assert_uint_eq(apply(ranges, MAPPING_WRITABLE, UINT64_MAX - 5, 99, 0).memory, 5);
	ck_assert_uint_eq(mapped_ranges_disowning(ranges, UINT64_MAX).length, 0);
	mapped_ranges_free(ranges);
}

/* In quadratic time, each of the three loops would outlast the test's limit by far. */
START_TEST(wide_changes_of_many_ranges_are_quick)
{
	const uint64_t count = 100000, all = 2 * count * PAGE;
	struct mapped_ranges *ranges = mapped_ranges_new(release, NULL);
	for (uint64_t i = 0; i < count; i++)
		apply(ranges, MAPPING_REMAP_BEGIN, 0, all, i);
	for (uint64_t i = 0; i < count; i++)
		apply(ranges, MAPPING_WRITABLE, 2 * i * PAGE, PAGE, 0);
	uint64_t gained = 0;
	for (uint64_t i = 0; i < count; i++)
		gained += apply(ranges, MAPPING_OPENED, 0, all, 0).memory;
	ck_assert_uint_eq(gained, 0);
	for (uint64_t i = 0; i < count / 20; i++)
		apply(ranges, MAPPING_REMAP_END, all, PAGE, i);
	for (uint64_t i = 0; i < count; i++)
		apply(ranges, MAPPING_WRITABLE, 2 * i * PAGE, PAGE, 0);
	for (uint64_t i = 0; i < count / 20; i++)
		apply(ranges, i % 2 ? MAPPING_OPENED : MAPPING_CLOSED, 0, all, 0);
	mapped_ranges_free(ranges);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, any_changes_leave_each_owner_its_pages, 0, 20);
	tcase_add_test(tests, only_a_huge_range_without_a_reserve_is_sparse);
	tcase_add_test(tests, a_range_ends_with_the_addresses);
	tcase_add_test(tests, wide_changes_of_many_ranges_are_quick);
}
