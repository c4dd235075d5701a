/* The search for what code does with a slot, on the instructions that compilers and linkers make.
 */
#include <glib.h>

#include "agent/core/slot_uses.h"
#include "tests/unit/suite.h"

#define NOP 0x90
#define BRANCH_TARGET "\xf3\x0f\x1e\xfa"
#define JUMP "\xff\x25"

enum use { CALLED, READ };

#define SAMPLE(use, before, after)                                        \
	{                                                                 \
		use, before, after, sizeof(before) - 1, sizeof(after) - 1 \
	}

/* The slot's displacement lies between the two parts. */
static const struct sample {
	enum use use;
	const char *before, *after;
	size_t before_size, after_size;
} samples[] = {
	SAMPLE(CALLED, "\xff\x15", ""),
	SAMPLE(CALLED, JUMP, ""),
	/* mov, movq, cmp and push. */
	SAMPLE(READ, "\x48\x8b\x15", ""),
	SAMPLE(READ, "\xf3\x0f\x7e\x05", ""),
	SAMPLE(READ, "\x48\x3b\x05", ""),
	SAMPLE(READ, "\xff\x35", ""),
};

/* Returns the displacement. */
static uint8_t *put(uint8_t *at, const struct sample *sample, uintptr_t word)
{
	uint8_t *displacement = mempcpy(at, sample->before, sample->before_size);
	slot_stub_aim(displacement, word);
	memcpy(displacement + sizeof(int32_t), sample->after, sample->after_size);
	return displacement;
}

START_TEST(use_is_judged_alike_at_any_place)
{
	const struct sample *sample = &samples[_i];
	size_t length = sample->before_size + sizeof(int32_t) + sample->after_size;
	for (size_t before = 1; before < 40; before++) {
		for (size_t after = 0; after < 40; after++) {
			size_t size = before + length + after;
			g_autofree uint8_t *code = memset(g_malloc(size), NOP, size);
			uintptr_t word = (uintptr_t)code + (after % 2 ? 0x5000 : -0x5000);
			struct slot_use uses[] = { { .word = word - 8 },
						   { .word = word },
						   { .word = word + 64 } };
			put(code + before, sample, word);
			slot_uses_find(code, size, uses, G_N_ELEMENTS(uses));
			ck_assert_int_eq(uses[1].is_read, sample->use == READ);
			ck_assert_uint_eq(uses[1].calls, sample->use == CALLED);
			ck_assert(!uses[0].is_read && !uses[2].is_read && !uses[1].stub);
		}
	}
}
END_TEST

START_TEST(only_an_aligned_stub_may_be_changed)
{
	static const struct sample stubs[] = { SAMPLE(CALLED, JUMP, "\x66\x90"),
					       SAMPLE(CALLED, BRANCH_TARGET JUMP, ""),
					       SAMPLE(CALLED, BRANCH_TARGET "\xf2" JUMP, "") };
	for (size_t at = 1; at < 40; at++) {
		_Alignas(16) uint8_t code[64];
		struct slot_use use = { .word = (uintptr_t)memset(code, NOP, sizeof(code)) +
						0x5000 };
		const uint8_t *stub = put(code + at, &stubs[_i], use.word);
		slot_uses_find(code, sizeof(code), &use, 1);
		ck_assert_ptr_eq(use.stub, at % (_i ? 16 : 8) ? NULL : stub);
		ck_assert_uint_eq(slot_stub_word(stub), use.word);
	}
}
END_TEST

START_TEST(a_hook_is_no_lazy_stub)
{
	ck_assert(slot_is_lazy_stub((const uint8_t *)"\x68\x07\0\0\0\xe9\0\0\0", 7));
	ck_assert(slot_is_lazy_stub((const uint8_t *)BRANCH_TARGET "\x68\x07\0\0\0", 7));
	ck_assert(!slot_is_lazy_stub((const uint8_t *)"\x68\x08\0\0\0\xe9\0\0\0", 7));
	ck_assert(!slot_is_lazy_stub((const uint8_t *)BRANCH_TARGET "\x55\x48\x89\xe5\x53", 7));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, use_is_judged_alike_at_any_place, 0, G_N_ELEMENTS(samples));
	tcase_add_loop_test(tests, only_an_aligned_stub_may_be_changed, 0, 3);
	tcase_add_test(tests, a_hook_is_no_lazy_stub);
}
