/* HotSpot's step takes no caller that it cannot prove. */
#include "tests/unit/runtime/made_jvm.h"

#include "stacks/runtimes/hotspot/step.h"
#include "tests/unit/suite.h"

static struct made_jvm jvm;
static struct engine_walk walk;

static enum engine_step step_from(uint64_t ip, uint64_t sp)
{
	walk.instance = jvm.instance;
	walk.cursor =
		(struct cursor){ .ip = ip, .sp = sp, .fp = STACK + 0x100, .fp_is_known = true };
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
	ck_assert_int_eq(step_from(entry + 0x20, STACK), _i ? ENGINE_STEPPED : ENGINE_LOST);
	ck_assert_uint_eq(walk.cursor.ip, _i ? back : entry + 0x20);
}

/* The interpreter has left a frame of inner(): pop %r13; mov %rbx,%rsp; jmp *%r13 */
START_TEST(test_an_interpreted_frame_that_has_been_removed)
{
	const uint64_t code = INTERPRETER + 0x80, back = INTERPRETER + 0x40, fp = STACK + 0x60;
	const uint64_t caller_sp = fp + 0x30;
	const struct {
		uint64_t ip, sp;
	} places[] = { { code, fp + 8 }, { code + 2, fp + 16 }, { code + 5, caller_sp } };
	make_jvm(&jvm, 25, 0);
	PUT_BYTES(&jvm, code, "\x41\x5d\x48\x8b\xe3\x41\xff\xe5");
	put(&jvm, fp + 8, back, 8);
	put(&jvm, fp - 8, caller_sp, 8);
	put(&jvm, fp - 24, METHOD_AT(INNER), 8);
	put(&jvm, fp - 48, POOL + 0x100, 8);
	walk.sample.registers[REGISTER_BX] = caller_sp;
	walk.sample.registers[REGISTER_R13] = _i ? back : 0;

	ck_assert_int_eq(step_from(places[_i].ip, places[_i].sp), ENGINE_STEPPED);
	ck_assert_uint_eq(walk.cursor.ip, back);
	ck_assert_uint_eq(walk.count, 1);
	ck_assert_uint_eq(walk.frames[0].kind, _i < 2 ? HOTSPOT_INTERPRETED : HOTSPOT_INTERPRETER);
	ck_assert_uint_eq(walk.frames[0].objects[0], _i < 2 ? METHOD_AT(INNER) : 0);
}

/* A jump out of the method, which only the stub of a call has a Method's address before. */
START_TEST(test_compiled_code_that_jumps_on_without_a_frame)
{
	const uint64_t jump = CODE + 0x80;
	make_jvm(&jvm, 25, 0);
	if (_i)
		PUT_BYTES(&jvm, jump - 10, "\x48\xbb");
	else
		PUT_BYTES(&jvm, jump - 5, "\x48\x83\xc4\x10\x5d");
	put(&jvm, jump, 0xe9 | 0x1000 << 8, 5);
	put(&jvm, STACK, CODE + AFTER_CALL, 8);

	ck_assert_int_eq(step_from(jump, STACK), ENGINE_STEPPED);
	ck_assert_uint_eq(walk.cursor.ip, CODE + AFTER_CALL);
	ck_assert_uint_eq(walk.count, !_i);
}

/* Other code lay there at the sample, and had a stale return address on top of its frame. */
START_TEST(test_a_late_stub_of_a_call_leads_only_to_its_own_code)
{
	const uint64_t jump = CODE + 0x80;
	make_jvm(&jvm, 25, 0);
	PUT_BYTES(&jvm, jump - 10, "\x48\xbb");
	put(&jvm, jump, 0xe9 | 0x1000 << 8, 5);
	put(&jvm, STACK, _i ? CODE + AFTER_CALL : INTERPRETER + 0x40, 8);
	walk.sample.is_late = true;
	ck_assert_int_eq(step_from(jump, STACK), _i ? ENGINE_STEPPED : ENGINE_LOST);
}

static void set_up(void)
{
	memset(&walk, 0, sizeof(walk));
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_loop_test(tests, test_an_interpreted_frame_that_has_been_removed, 0, 3);
	tcase_add_loop_test(tests, test_compiled_code_that_jumps_on_without_a_frame, 0, 2);
	tcase_add_loop_test(tests, test_a_late_stub_of_a_call_leads_only_to_its_own_code, 0, 2);
	tcase_add_loop_test(tests, test_a_stub_that_may_not_have_built_its_frame, 0, 2);
}
