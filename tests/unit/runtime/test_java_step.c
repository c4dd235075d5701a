/* HotSpot's step takes no caller that it cannot prove. */
#include "tests/unit/runtime/made_jvm.h"

#include "stacks/runtimes/hotspot/step.h"
#include "tests/unit/suite.h"

static struct made_jvm jvm;
static struct engine_walk walk;

static enum engine_step step_from(uint64_t ip)
{
	memset(&walk, 0, sizeof(walk));
	walk.instance = jvm.instance;
	walk.cursor =
		(struct cursor){ .ip = ip, .sp = STACK, .fp = STACK + 0x100, .fp_is_known = true };
	walk.has_registers = true;
	struct copied_memory copy = { .ranges[0] = { CODE_HEAP, sizeof(jvm.bytes), jvm.bytes } };
	struct target_memory *memory = copied_memory_open(&copy);
	enum engine_step step;
	while ((step = hotspot_step(&walk, &(struct engine_source){ memory, memory })) ==
		       ENGINE_GOES_ON &&
	       ++walk.turn < MOST_ENGINE_TURNS)
		continue;
	return step;
}

/* The stub's instructions tell nothing, and a frame of its size would end at a return address. That
 * is its caller's only if it has called this stub. */
START_TEST(test_a_stub_that_may_not_have_built_its_frame)
{
	const uint64_t entry = STUB + 0xf8, back = CODE + AFTER_CALL;
	make_jvm(&jvm, 8, 0);
	put_blob(&jvm, STUB, 48, "new_type_array Runtime1 stub");
	put(&jvm, STUB + 32, 4, 4);
	memset(made_at(&jvm, entry), 0x06, 0x40);
	put(&jvm, STACK + 24, back, 8);
	if (_i)
		put(&jvm, back - 4, entry - back, 4);
	ck_assert_int_eq(step_from(entry + 0x20), _i ? ENGINE_STEPPED : ENGINE_LOST);
	ck_assert_uint_eq(walk.cursor.ip, _i ? back : entry + 0x20);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, test_a_stub_that_may_not_have_built_its_frame, 0, 2);
}
