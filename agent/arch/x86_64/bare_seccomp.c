/* Looks for the call's number, and then for its way into the kernel. The two bytes of `syscall`
 * alone would occur by chance in every large program. */
#include "agent/core/bare_seccomp.h"

#include <emmintrin.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

/* How far apart the instructions of one call lie, and how long a function that only makes it is. */
#define CALL_LENGTH 48
#define STUB_LENGTH 128

/* `mov $CONSTANT, REGISTER` has two forms, which add the register to these bytes. */
#define SHORT_MOVE 0xb8
#define LONG_MOVE 0xc0
#define LONG_MOVE_PREFIX 0xc7
#define CALL 0xe8

enum x86_register { AX = 0, BX = 3, SI = 6, DI = 7 };

struct code {
	const uint8_t *bytes;
	size_t size;
};

static uint8_t byte_at(struct code code, size_t at)
{
	return at < code.size ? code.bytes[at] : 0;
}

static int32_t constant_at(struct code code, size_t at)
{
	uint32_t value = 0;
	for (unsigned i = sizeof(value); i--;)
		value = value << 8 | byte_at(code, at + i);
	return (int32_t)value;
}

/* Whether the constant at @at is moved into that register. */
static bool is_moved(struct code code, size_t at, enum x86_register to)
{
	return byte_at(code, at - 1) == SHORT_MOVE + to ||
	       (byte_at(code, at - 1) == LONG_MOVE + to &&
		byte_at(code, at - 2) == LONG_MOVE_PREFIX);
}

static bool moves_nearby(struct code code, size_t at, int32_t constant, enum x86_register to)
{
	for (size_t near = at - CALL_LENGTH; near != at + CALL_LENGTH; near++)
		if (is_moved(code, near, to) && constant_at(code, near) == constant)
			return true;
	return false;
}

static bool enters_kernel(struct code code, size_t at, size_t length)
{
	for (; length--; at++)
		if (byte_at(code, at) == 0x0f && byte_at(code, at + 1) == 0x05)
			return true;
	return false;
}

static bool calls_stub(struct code code, size_t at)
{
	for (size_t end = at + CALL_LENGTH; at < end; at++)
		if (byte_at(code, at) == CALL &&
		    enters_kernel(code, at + 1 + sizeof(int32_t) + constant_at(code, at + 1),
				  STUB_LENGTH))
			return true;
	return false;
}

static bool is_number_of_call(struct code code, size_t at)
{
	int32_t number = constant_at(code, at);
	if (number != SYS_seccomp && number != SYS_prctl)
		return false;
	int32_t operation = number == SYS_prctl ? PR_SET_SECCOMP : SECCOMP_SET_MODE_FILTER;
	/* As the first two arguments of a C function. */
	if (is_moved(code, at, DI))
		return moves_nearby(code, at, operation, SI) && calls_stub(code, at);
	if (!is_moved(code, at, AX))
		return false;
	if (enters_kernel(code, at, CALL_LENGTH))
		return number == SYS_seccomp || moves_nearby(code, at, operation, DI);
	/* As those of a Go function. */
	return moves_nearby(code, at, operation, BX);
}

/* A bit for each of 16 offsets at which the low half of @number stands. */
static unsigned offsets_of(const uint8_t *bytes, unsigned number)
{
	__m128i low = _mm_loadu_si128((const void *)bytes);
	__m128i high = _mm_loadu_si128((const void *)(bytes + 1));
	return _mm_movemask_epi8(_mm_cmpeq_epi8(low, _mm_set1_epi8((char)number)) &
				 _mm_cmpeq_epi8(high, _mm_set1_epi8((char)(number >> 8))));
}

bool bare_seccomp_is_in(const uint8_t *bytes, size_t size)
{
	const struct code code = { bytes, size };
	for (size_t at = 0; at < size; at += sizeof(__m128i)) {
		unsigned offsets = size - at > sizeof(__m128i)
					   ? offsets_of(bytes + at, SYS_seccomp) |
						     offsets_of(bytes + at, SYS_prctl)
					   : UINT16_MAX;
		for (; offsets; offsets &= offsets - 1)
			if (is_number_of_call(code, at + __builtin_ctz(offsets)))
				return true;
	}
	return false;
}
