/* The scan of compiled code finds the same frame wherever the bytes that were read end. */
#include "stacks/runtimes/engine/walk.h"

#include "arch/hotspot_scan.h"
#include "tests/unit/suite.h"

#define FRAME_WORDS 4

START_TEST(test_an_epilogue_at_any_distance)
{
	/* add $16,%rsp; pop %rbp; ret */
	static const uint8_t epilogue[] = { 0x48, 0x83, 0xc4, 0x10, 0x5d, 0xc3 };
	for (int32_t distance = 0; distance < HOTSPOT_CODE_AFTER + 16; distance++) {
		struct hotspot_scan scan = {
			.kind = HOTSPOT_IN_NMETHOD,
			.frame_words = FRAME_WORDS,
			.blob_end = 4096,
			.code.end = HOTSPOT_CODE_BEFORE + HOTSPOT_CODE_AFTER,
		};
		uint8_t *jump = scan.code.bytes + HOTSPOT_CODE_BEFORE;
		*jump = 0xe9;
		memcpy(jump + 1, &distance, sizeof(distance));
		memcpy(jump + 5 + distance, epilogue, sizeof(epilogue));
		memset(scan.code.bytes + scan.code.end, 0, sizeof(scan.code.bytes) - scan.code.end);

		hotspot_scan(&scan);

		ck_assert_int_eq(scan.rule.base, HOTSPOT_FROM_SP);
		ck_assert_msg(scan.rule.caller_sp == FRAME_WORDS, "at a distance of %d", distance);
	}
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, test_an_epilogue_at_any_distance);
}
