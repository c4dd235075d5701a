/* Code reaches a slot by a displacement from the end of the instruction. Every offset is tried as
 * one, since code cannot be decoded from its start without knowing where its functions lie. */
#include "agent/core/slot_uses.h"

#include <emmintrin.h>

#define DISPLACEMENT_SIZE 4
/* The opcode and the ModRM byte. */
#define LEAD_SIZE 2
/* endbr64 */
#define BRANCH_TARGET ((int32_t)0xfa1e0ff3)
#define TWO_BYTE_NOP 0x9066

enum opcode { PUSH_CONSTANT = 0x68, INDIRECT = 0xff };

/* What INDIRECT does, by ModRM's register field. */
enum { INDIRECT_CALL = 2, INDIRECT_JUMP = 4 };

typedef int32_t __attribute__((may_alias, aligned(1))) loose_int;

static bool is_indirect_call(const uint8_t *opcode)
{
	unsigned action = opcode[1] >> 3 & 7;
	return opcode[0] == INDIRECT && (action == INDIRECT_CALL || action == INDIRECT_JUMP);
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
	bool is_relative = (lead[1] & 0xc7) == 5;
	if (!is_relative)
		return;
	if (is_stub(displacement, start, end))
		use->stub = (uint8_t *)displacement;
	if (is_indirect_call(lead))
		use->calls++;
	else
		use->is_read = true;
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
