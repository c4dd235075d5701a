/* Whether V8's code has a frame at an instruction, and else where its return address is. */
#include <glib.h>

#include "arch/instruction.h"
#include "arch/v8_code.h"
#include "tests/unit/suite.h"

#define PROLOGUE "\x55\x48\x89\xe5"
#define BYTECODE_INTO_R12 "\x49\xbc\1\2\3\4\5\6\0\0"
#define CALL "\xe8\0\1\0\0"
/* mov %rbp,%rsp; pop %rbp; pop %r8; lea (%rsp,%rbx,8),%rsp; push %r8; ret */
#define EPILOGUE "\x48\x8b\xe5\x5d\x41\x58\x48\x8d\x24\xdc\x41\x50\xc3"
/* push %rdi; call; pop %rdi; ret */
#define BARRIER "\x57" CALL "\x5f\xc3"

static void decode(struct v8_trace *trace)
{
	uint8_t shapes[V8_OPCODES];
	v8_fill_opcode_shapes(shapes);
	v8_decode_opcode(trace);
	v8_decode_operands(trace, shapes);
}

START_TEST(the_instructions_ahead_tell_where_the_return_address_is)
{
	static const struct {
		char code[48];
		uint32_t at;
		enum v8_verdict verdict;
		int32_t place;
	} rows[] = {
		{ PROLOGUE, 0, V8_LACKS_FRAME, 0 },
		{ PROLOGUE, 1, V8_LACKS_FRAME, 8 },
		{ PROLOGUE "\x56" CALL, 4, V8_HAS_FRAME, 0 },
		{ EPILOGUE, 0, V8_HAS_FRAME, 0 },
		{ EPILOGUE, 3, V8_HAS_FRAME, 0 },
		{ EPILOGUE, 4, V8_LACKS_FRAME, 0 },
		{ EPILOGUE, 6, V8_LACKS_FRAME, V8_IN_REGISTER(REGISTER_R8) },
		{ EPILOGUE, 12, V8_LACKS_FRAME, 0 },
		{ BYTECODE_INTO_R12 CALL CALL, 0, V8_LACKS_FRAME, 0 },
		{ BYTECODE_INTO_R12 CALL CALL, 10, V8_LACKS_FRAME, 0 },
		{ BYTECODE_INTO_R12 CALL CALL, 15, V8_HAS_FRAME, 0 },
		{ BARRIER, 0, V8_LACKS_FRAME, 0 },
		{ BARRIER, 1, V8_LACKS_FRAME, 8 },
		/* A handler's end: mov (%rbp),%rbp; add $0x18,%rsp; jmp *%rcx */
		{ "\x48\x8b\x6d\0\x48\x83\xc4\x18\xff\xe1", 0, V8_HAS_FRAME, 0 },
		{ "\x48\x8b\x6d\0\x48\x83\xc4\x18\xff\xe1", 4, V8_LACKS_FRAME, 0x18 },
		/* je past a jump to other code. */
		{ "\x74\5\xe9\0\0\0\x70" PROLOGUE, 0, V8_LACKS_FRAME, 0 },
		/* A loop that only a branch leaves. */
		{ "\x74\2\xeb\xfc\xc3", 0, V8_LACKS_FRAME, 0 },
		/* lea 8(%rsp,%rax,8),%r8: the arguments are being moved. */
		{ "\x4c\x8d\x44\xc4\x08\xc3", 0, V8_LACKS_FRAME, V8_NOWHERE },
		{ "\x90\xcc", 0, V8_UNDECIDED, 0 },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		struct v8_trace trace = { .path.ip = V8_TRACE_LOOKBACK + rows[i].at };
		memcpy(trace.bytes + V8_TRACE_LOOKBACK, rows[i].code, sizeof(rows[i].code));
		enum v8_verdict verdict = V8_TRACE_GOES_ON;
		for (int left = 16; left && verdict == V8_TRACE_GOES_ON; left--) {
			decode(&trace);
			verdict = v8_run_instruction(&trace);
		}
		ck_assert_msg(verdict == rows[i].verdict, "row %zu: verdict %d", i, verdict);
		ck_assert_msg(verdict != V8_LACKS_FRAME || trace.path.top == rows[i].place,
			      "row %zu: place %d", i, trace.path.top);
	}
}
END_TEST

START_TEST(sizes_are_those_of_the_full_decoder)
{
	/* One of each shape that V8 emits. The operands are random. */
	static const char *const starts[] = {
		"\x48\x8b",
		"\x66\x89",
		"\x66\x81",
		"\x48\x81",
		"\x83",
		"\x05",
		"\x3c",
		"\x41\xb8",
		"\x49\xba",
		"\x48\xc7",
		"\xc6",
		"\xf6",
		"\x66\xf7",
		"\x48\xf7",
		"\x69",
		"\x6b",
		"\x68",
		"\x6a",
		"\xc2",
		"\xc1",
		"\xd9",
		"\x75",
		"\xe9",
		"\x0f\x84",
		"\x0f\xb6",
		"\x48\x0f\xba",
		"\xf2\x48\x0f\x2a",
		"\xf0\x48\x0f\xb1",
		"\x66\x0f\x70",
		"\x66\x0f\x38\x17",
		"\x66\x0f\x3a\x0b",
		"\xc5\xfb\x10",
		"\xc5\xf9\x73",
		"\xc4\xe1\xfb\x2c",
		"\xc4\xe2\x79\x17",
		"\xc4\xe3\x79\x0b",
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (size_t round = 0; round < 500 * G_N_ELEMENTS(starts); round++) {
		const char *start = starts[round % G_N_ELEMENTS(starts)];
		struct v8_trace trace = { 0 };
		for (size_t i = 0; i < V8_LONGEST_INSTRUCTION; i++)
			trace.bytes[i] = i < strlen(start) ? start[i] : (uint8_t)g_rand_int(random);
		struct instruction full;
		ck_assert(instruction_decode(trace.bytes, V8_LONGEST_INSTRUCTION, &full));
		decode(&trace);
		ck_assert_uint_eq(trace.size, full.size);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_instructions_ahead_tell_where_the_return_address_is);
	tcase_add_test(tests, sizes_are_those_of_the_full_decoder);
}
