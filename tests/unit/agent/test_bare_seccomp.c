/* The search for a filter past libc, on the instructions that compilers make of such calls. */
#include <glib.h>

#include "agent/core/bare_seccomp.h"
#include "tests/unit/suite.h"

#define SECCOMP "\x3d\x01\0\0"
#define PRCTL "\x9d\0\0\0"
#define SET_FILTER "\x01\0\0\0"
#define SET_SECCOMP "\x16\0\0\0"
#define SET_NAME "\x0f\0\0\0"
#define TO_EAX "\xb8"
#define TO_RAX "\x48\xc7\xc0"
#define TO_EBX "\xbb"
#define TO_ESI "\xbe"
#define TO_EDI "\xbf"
#define SYSCALL "\x0f\x05"
#define RETURN "\xc3"
#define CALL_NEXT_FUNCTION "\xe8\x01\0\0\0" RETURN
#define JUMP_TO_LIBC "\xff\x25\x10\x20\0\0"
#define NOP 0x90

#define SAMPLE(is_found, bytes)                    \
	{                                          \
		is_found, bytes, sizeof(bytes) - 1 \
	}

static const struct sample {
	bool is_found;
	const char *bytes;
	size_t size;
} samples[] = {
	SAMPLE(true, TO_EAX SECCOMP SYSCALL),
	SAMPLE(true, TO_RAX SECCOMP SYSCALL),
	SAMPLE(true, TO_EDI SET_SECCOMP TO_EAX PRCTL SYSCALL),
	SAMPLE(true, TO_EAX PRCTL TO_EBX SET_SECCOMP),
	SAMPLE(true, TO_ESI SET_FILTER TO_EDI SECCOMP CALL_NEXT_FUNCTION SYSCALL),
	SAMPLE(false, TO_ESI SET_FILTER TO_EDI SECCOMP CALL_NEXT_FUNCTION JUMP_TO_LIBC),
	SAMPLE(false, TO_EDI SET_NAME TO_EAX PRCTL SYSCALL),
	SAMPLE(false, TO_EAX SECCOMP RETURN),
	SAMPLE(false, TO_ESI SECCOMP SYSCALL),
};

START_TEST(call_is_judged_alike_at_any_place)
{
	const struct sample *sample = &samples[_i];
	for (size_t before = 0; before < 40; before++) {
		for (size_t after = 0; after < 40; after++) {
			size_t size = before + sample->size + after;
			g_autofree uint8_t *code = memset(g_malloc(size), NOP, size);
			memcpy(code + before, sample->bytes, sample->size);
			ck_assert_int_eq(bare_seccomp_is_in(code, size), sample->is_found);
		}
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, call_is_judged_alike_at_any_place, 0, G_N_ELEMENTS(samples));
}
