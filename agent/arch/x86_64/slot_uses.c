/* Code reaches a slot by a displacement from the end of the instruction. Every offset is tried as
 * one, since code cannot be decoded from its start without knowing where its functions lie. */
#include "agent/core/slot_uses.h"

#include <emmintrin.h>

#define DISPLACEMENT_SIZE 4
/* A REX prefix, the opcode and the ModRM byte. */
#define LEAD_SIZE 3
#define LOOK_AHEAD 48
/* endbr64 */
#define BRANCH_TARGET ((int32_t)0xfa1e0ff3)
#define TWO_BYTE_NOP 0x9066
/* rbx, rbp and r12 to r15. */
#define KEPT_BY_CALLS 0xf028

enum opcode {
	SUBTRACT = 0x2b,
	XOR = 0x33,
	COMPARE_TO = 0x39,
	COMPARE = 0x3b,
	PUSH_CONSTANT = 0x68,
	STORE = 0x89,
	LOAD = 0x8b,
	LOAD_ADDRESS = 0x8d,
	RETURN = 0xc3,
	CALL = 0xe8,
	JUMP = 0xe9,
	INDIRECT = 0xff,
};

/* What INDIRECT does, by ModRM's register field. */
enum { INDIRECT_CALL = 2, INDIRECT_JUMP = 4 };

typedef int32_t __attribute__((may_alias, aligned(1))) loose_int;

static bool is_wide(const uint8_t *lead)
{
	return (lead[0] & 0xf8) == 0x48;
}

static unsigned register_of(const uint8_t *lead)
{
	return (lead[0] & 4) << 1 | (lead[2] >> 3 & 7);
}

/* The other operand, or -1 if that is in memory. */
static int operand_of(const uint8_t *lead)
{
	return lead[2] >> 6 == 3 ? (lead[0] & 1) << 3 | (lead[2] & 7) : -1;
}

static bool is_indirect_call(const uint8_t *opcode)
{
	unsigned action = opcode[1] >> 3 & 7;
	return opcode[0] == INDIRECT && (action == INDIRECT_CALL || action == INDIRECT_JUMP);
}

/* The length of an instruction with ModRM, which keeps its displacement from passing for one. */
static size_t length_of(const uint8_t *lead)
{
	unsigned mode = lead[2] >> 6, base = lead[2] & 7;
	size_t length = LEAD_SIZE + (mode != 3 && base == 4);
	return length + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/* Whether the code from @at on compares the register @held before it loses its value. */
static bool compares_register(const uint8_t *at, const uint8_t *end, unsigned held)
{
	end = end - at > LOOK_AHEAD ? at + LOOK_AHEAD : end;
	while (end - at >= LEAD_SIZE && *at != RETURN && *at != JUMP) {
		if ((*at == CALL || is_indirect_call(at)) && !(KEPT_BY_CALLS >> held & 1))
			return false;
		bool is_comparison = at[1] == COMPARE || at[1] == COMPARE_TO;
		bool is_load = at[1] == LOAD || at[1] == LOAD_ADDRESS;
		if (!is_wide(at) || !(is_comparison || is_load || at[1] == STORE)) {
			at += *at == CALL ? 1 + DISPLACEMENT_SIZE : 1;
			continue;
		}
		bool is_register = register_of(at) == held,
		     is_operand = operand_of(at) == (int)held;
		if (is_comparison && (is_register || is_operand))
			return true;
		if (is_load ? is_register : is_operand)
			return false;
		at += length_of(at);
	}
	return false;
}

/* An entry of .plt.got is 8 bytes with its padding, or 16 with a branch target. Either is aligned,
 * so the processor fetches its displacement in one piece. */
static bool is_stub(const uint8_t *displacement, const uint8_t *start, const uint8_t *end)
{
	if (displacement[-2] != INDIRECT || (displacement[-1] >> 3 & 7) != INDIRECT_JUMP)
		return false;
	size_t offset = (uintptr_t)displacement % 16;
	if (offset % 8 == 2)
		return end - displacement >= 6 &&
		       (displacement[4] | displacement[5] << 8) == TWO_BYTE_NOP;
	return (offset == 6 || offset == 7) && (size_t)(displacement - start) >= offset &&
	       *(const loose_int *)(displacement - offset) == BRANCH_TARGET;
}

static void note_use(const uint8_t *displacement, const uint8_t *start, const uint8_t *end,
		     struct slot_use *use)
{
	const uint8_t *lead = displacement - LEAD_SIZE;
	bool is_relative = (lead[2] & 0xc7) == 5;
	if (is_relative && is_stub(displacement, start, end))
		use->stub = (uint8_t *)displacement;
	if (!is_relative || is_indirect_call(lead + 1))
		return;
	use->is_read = true;
	if (!is_wide(lead))
		return;
	use->is_compared |= lead[1] == COMPARE || lead[1] == COMPARE_TO || lead[1] == SUBTRACT ||
			    lead[1] == XOR ||
			    (lead[1] == LOAD && compares_register(displacement + DISPLACEMENT_SIZE,
								  end, register_of(lead)));
}

/* A stub is known by its displacement. */
uintptr_t slot_stub_word(const uint8_t *stub)
{
	return (uintptr_t)stub + DISPLACEMENT_SIZE + *(const loose_int *)stub;
}

void slot_stub_aim(uint8_t *stub, uintptr_t word)
{
	*(volatile loose_int *)stub = (int32_t)(word - (uintptr_t)stub - DISPLACEMENT_SIZE);
}

static void try_offset(const uint8_t *at, const uint8_t *start, const uint8_t *end,
		       struct slot_use *uses, size_t count)
{
	uintptr_t target = slot_stub_word(at);
	for (size_t i = 0; i < count; i++)
		if (uses[i].word == target)
			note_use(at, start, end, &uses[i]);
}

/* A bit for each of 16 offsets whose displacement leads to one of the @span bytes from @first on.
 * SSE2 compares with a sign, so both sides are shifted by half their range. */
static unsigned offsets_into(const uint8_t *at, uintptr_t first, uint32_t span)
{
	const __m128i limit = _mm_set1_epi32((int32_t)(span ^ 0x80000000));
	uint32_t distance = (uint32_t)((uintptr_t)at + DISPLACEMENT_SIZE - first) ^ 0x80000000;
	__m128i bias = _mm_set1_epi32((int32_t)distance);
	bias = _mm_add_epi32(bias, _mm_setr_epi32(0, 4, 8, 12));
	__m128i hits = _mm_setzero_si128();
#pragma GCC unroll 4
	for (int phase = 0; phase < DISPLACEMENT_SIZE; phase++) {
		__m128i targets = _mm_add_epi32(_mm_loadu_si128((const void *)(at + phase)), bias);
		hits |= _mm_cmplt_epi32(targets, limit) & _mm_set1_epi32((int)(0xffU << 8 * phase));
		bias = _mm_add_epi32(bias, _mm_set1_epi32(1));
	}
	return _mm_movemask_epi8(hits);
}

void slot_uses_find(const uint8_t *code, size_t size, struct slot_use *uses, size_t count)
{
	uintptr_t first = UINTPTR_MAX, last = 0;
	for (size_t i = 0; i < count; i++) {
		first = uses[i].word < first ? uses[i].word : first;
		last = uses[i].word > last ? uses[i].word : last;
	}
	size_t at = LEAD_SIZE;
	for (; count && at + sizeof(__m128i) + DISPLACEMENT_SIZE <= size; at += sizeof(__m128i))
		for (unsigned rest = offsets_into(code + at, first, last - first + 1); rest;
		     rest &= rest - 1)
			try_offset(code + at + __builtin_ctz(rest), code, code + size, uses, count);
	for (; count && at + DISPLACEMENT_SIZE <= size; at++)
		try_offset(code + at, code, code + size, uses, count);
}

/* Most linkers' stubs push the number. mold's is the PLT's head, which pushes r11. */
bool slot_is_lazy_stub(const uint8_t *code, size_t index)
{
	bool has_branch_target = *(const loose_int *)code == BRANCH_TARGET;
	code += has_branch_target ? sizeof(BRANCH_TARGET) : 0;
	if (code[0] == PUSH_CONSTANT)
		return *(const loose_int *)(code + 1) == (int32_t)index;
	return has_branch_target && code[0] == 0x41 && code[1] == 0x53 && code[2] == INDIRECT;
}
