/* The x86-64 encoding: how long an instruction is, and what it does to sp, fp and ip. */
#include "arch/instruction.h"

#include <string.h>

#include "stacks/unwind/code_rule.h"

#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1
/* Registers as instructions number them. */
#define SP 4
#define FP 5
#define NO_BASE 16
#define IP_BASE 17

enum opcode_map { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };

struct encoding {
	uint8_t rex, map, opcode;
	bool is_vector, has_short_operand, has_short_address, has_repeat;
	/* From the ModRM byte: its register, and the other operand's register or memory. */
	uint8_t reg, base;
	bool is_memory, has_index;
	int32_t displacement, immediate;
};

static int32_t read_signed(const uint8_t *bytes, unsigned size)
{
	int32_t value = 0;
	if (size == 1)
		value = bytes[0] - (bytes[0] & 0x80) * 2;
	else if (size == 4)
		memcpy(&value, bytes, sizeof(value));
	return value;
}

static const uint8_t *read_prefixes(const uint8_t *at, const uint8_t *end, struct encoding *e)
{
	static const uint8_t others[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0xf0, 0xf2 };
	for (; at < end; at++) {
		if ((*at & 0xf0) == 0x40) {
			e->rex = *at;
			continue;
		}
		if (*at == 0x66)
			e->has_short_operand = true;
		else if (*at == 0x67)
			e->has_short_address = true;
		else if (*at == 0xf3)
			e->has_repeat = true;
		else if (!memchr(others, *at, sizeof(others)))
			break;
		e->rex = 0;
	}
	return at;
}

static const uint8_t *read_opcode(const uint8_t *at, struct encoding *e)
{
	e->is_vector = *at == 0xc4 || *at == 0xc5 || *at == 0x62;
	if (*at == 0xc5) {
		e->map = MAP_0F;
		at += 2;
	} else if (e->is_vector) {
		e->map = at[1] & 7;
		at += *at == 0xc4 ? 3 : 4;
	} else if (*at == 0x0f) {
		e->map = at[1] == 0x38 ? MAP_0F38 : at[1] == 0x3a ? MAP_0F3A : MAP_0F;
		at += e->map == MAP_0F ? 1 : 2;
	}
	e->opcode = *at;
	return at + 1;
}

static bool is_valid(const struct encoding *e)
{
	static const uint8_t dropped[] = { 0x60, 0x61, 0x82, 0x9a, 0xce, 0xd4, 0xd5, 0xd6, 0xea };
	if (e->map != MAP_ONE_BYTE)
		return true;
	return !e->is_vector && !(e->opcode < 0x40 && (e->opcode & 7) >= 6) &&
	       !memchr(dropped, e->opcode, sizeof(dropped));
}

// clang-format off
static bool has_modrm(const struct encoding *e)
{
	if (e->map == MAP_0F) {
		switch (e->opcode) {
		case 0x05 ... 0x09: case 0x0b: case 0x0e: case 0x30 ... 0x37: case 0x77:
		case 0x80 ... 0x8f: case 0xa0 ... 0xa2: case 0xa8 ... 0xaa: case 0xc8 ... 0xcf:
			return false;
		}
	}
	if (e->map != MAP_ONE_BYTE)
		return true;
	switch (e->opcode) {
	case 0x00 ... 0x3f:
		return (e->opcode & 7) < 4;
	case 0x63: case 0x69: case 0x6b: case 0x80 ... 0x8f: case 0xc0: case 0xc1: case 0xc6:
	case 0xc7: case 0xd0 ... 0xd3: case 0xd8 ... 0xdf: case 0xf6: case 0xf7: case 0xfe:
	case 0xff:
		return true;
	}
	return false;
}

static unsigned immediate_size(const struct encoding *e)
{
	unsigned operand = e->has_short_operand && !(e->rex & REX_W) ? 2 : 4;
	if (e->map == MAP_0F) {
		switch (e->opcode) {
		case 0x0f: case 0x70 ... 0x73: case 0xa4: case 0xac: case 0xba: case 0xc2:
		case 0xc4 ... 0xc6:
			return 1;
		case 0x80 ... 0x8f:
			return 4;
		}
	}
	if (e->map != MAP_ONE_BYTE)
		return e->map == MAP_0F3A;
	switch (e->opcode) {
	case 0x00 ... 0x3f:
		return (e->opcode & 7) == 4 ? 1 : (e->opcode & 7) == 5 ? operand : 0;
	case 0x6a: case 0x6b: case 0x70 ... 0x80: case 0x83: case 0xa8: case 0xb0 ... 0xb7:
	case 0xc0: case 0xc1: case 0xc6: case 0xcd: case 0xe0 ... 0xe7: case 0xeb:
		return 1;
	case 0x68: case 0x69: case 0x81: case 0xa9: case 0xc7:
		return operand;
	case 0xa0 ... 0xa3:
		return e->has_short_address ? 4 : 8;
	case 0xb8 ... 0xbf:
		return e->rex & REX_W ? 8 : operand;
	case 0xc2: case 0xca:
		return 2;
	case 0xc8:
		return 3;
	case 0xe8: case 0xe9:
		return 4;
	case 0xf6: case 0xf7:
		return (e->reg & 7) >= 2 ? 0 : e->opcode == 0xf6 ? 1 : operand;
	}
	return 0;
}
// clang-format on

static const uint8_t *read_modrm(const uint8_t *at, struct encoding *e)
{
	unsigned mod = *at >> 6, base = *at & 7;
	e->reg = (*at >> 3 & 7) | (e->rex & REX_R ? 8 : 0);
	e->is_memory = mod != 3;
	at++;

	bool has_sib = e->is_memory && base == SP;
	if (has_sib) {
		e->has_index = (*at >> 3 & 7) != SP || e->rex & REX_X;
		base = *at++ & 7;
	}
	unsigned size = mod == 1 ? 1 : mod == 2 ? 4 : 0;
	e->base = base | (e->rex & REX_B ? 8 : 0);
	if (mod == 0 && base == FP) {
		e->base = has_sib ? NO_BASE : IP_BASE;
		size = 4;
	}
	e->displacement = read_signed(at, size);
	return at + size;
}

static struct instruction make(enum instruction_kind kind, int32_t amount)
{
	return (struct instruction){ .kind = kind, .amount = amount };
}

/* @target = @source + @amount */
static struct instruction classify_copy(unsigned target, unsigned source, int32_t amount)
{
	if (target == FP && source == SP)
		return make(INSTRUCTION_FP_FROM_SP, amount);
	if (target != SP)
		return make(INSTRUCTION_OTHER, 0);
	if (source == SP)
		return make(INSTRUCTION_MOVE_SP, amount);
	return source == FP ? make(INSTRUCTION_SP_FROM_FP, amount)
			    : make(INSTRUCTION_CLOBBER_SP, 0);
}

/* The one-byte opcodes with a 64-bit operand, which alone can sensibly write sp or fp. */
static struct instruction classify_wide(const struct encoding *e)
{
	bool is_stack_slot = e->is_memory && e->base == SP && !e->has_index;
	bool other_is_sp = !e->is_memory && e->base == SP;
	bool writes_sp = false;
	switch (e->opcode) {
	case 0x00 ... 0x37: /* arithmetic, but for cmp */
		writes_sp =
			(e->opcode & 7) == 1 ? other_is_sp : (e->opcode & 7) == 3 && e->reg == SP;
		break;
	case 0x81:
	case 0x83:
		if (other_is_sp && e->reg == 0)
			return make(INSTRUCTION_MOVE_SP, e->immediate);
		if (other_is_sp && e->reg == 5 && e->immediate != INT32_MIN)
			return make(INSTRUCTION_MOVE_SP, -e->immediate);
		if (other_is_sp && e->reg == 4)
			return make(INSTRUCTION_CLOBBER_SP, e->immediate);
		writes_sp = other_is_sp && e->reg != 7;
		break;
	case 0x87:
		writes_sp = other_is_sp || e->reg == SP;
		break;
	case 0x89:
		if (!e->is_memory)
			return classify_copy(e->base, e->reg, 0);
		if (e->reg == FP && is_stack_slot)
			return make(INSTRUCTION_STORE_FP, e->displacement);
		break;
	case 0x8b:
		if (e->reg == FP && is_stack_slot)
			return make(INSTRUCTION_LOAD_FP, e->displacement);
		return classify_copy(e->reg, e->is_memory ? NO_BASE : e->base, 0);
	case 0x8d:
		return classify_copy(e->reg, e->has_index ? NO_BASE : e->base, e->displacement);
	}
	return make(writes_sp ? INSTRUCTION_CLOBBER_SP : INSTRUCTION_OTHER, 0);
}

static struct instruction classify_indirect(const struct encoding *e)
{
	switch (e->reg & 7) {
	case 2:
		return make(INSTRUCTION_CALL_INDIRECT, 0);
	case 4:
		return make(e->base == IP_BASE ? INSTRUCTION_JUMP_THROUGH_SLOT
					       : INSTRUCTION_JUMP_INDIRECT,
			    0);
	case 6:
		return make(INSTRUCTION_MOVE_SP, -8);
	}
	return make(INSTRUCTION_OTHER, 0);
}

// clang-format off
static struct instruction classify_one_byte(const struct encoding *e)
{
	unsigned named = (e->opcode & 7) | (e->rex & REX_B ? 8 : 0);
	switch (e->opcode) {
	case 0x50 ... 0x57:
		return named == FP ? make(INSTRUCTION_PUSH_FP, 0) : make(INSTRUCTION_MOVE_SP, -8);
	case 0x58 ... 0x5f:
		if (named == SP)
			return make(INSTRUCTION_CLOBBER_SP, 0);
		return named == FP ? make(INSTRUCTION_POP_FP, 0) : make(INSTRUCTION_MOVE_SP, 8);
	case 0x68: case 0x6a: case 0x9c:
		return make(INSTRUCTION_MOVE_SP, -8);
	case 0x8f: case 0x9d:
		return make(INSTRUCTION_MOVE_SP, 8);
	case 0x70 ... 0x7f: case 0xe0 ... 0xe3:
		return make(INSTRUCTION_JUMP_IF, e->immediate);
	case 0x90:
		return make(named || e->has_repeat ? INSTRUCTION_OTHER : INSTRUCTION_NOP, 0);
	case 0xc2: case 0xc3:
		return make(INSTRUCTION_RETURN, 0);
	case 0xc8:
		return make(INSTRUCTION_CLOBBER_SP, 0);
	case 0xc9:
		return make(INSTRUCTION_LEAVE, 0);
	case 0xca: case 0xcb: case 0xcc: case 0xcf: case 0xf4:
		return make(INSTRUCTION_HALT, 0);
	case 0xe8:
		return make(INSTRUCTION_CALL, e->immediate);
	case 0xe9: case 0xeb:
		return make(INSTRUCTION_JUMP, e->immediate);
	case 0xff:
		return classify_indirect(e);
	}
	return e->rex & REX_W ? classify_wide(e) : make(INSTRUCTION_OTHER, 0);
}
// clang-format on

static struct instruction classify(const struct encoding *e)
{
	if (e->map == MAP_ONE_BYTE)
		return classify_one_byte(e);
	if (e->map != MAP_0F || e->is_vector)
		return make(INSTRUCTION_OTHER, 0);
	switch (e->opcode) {
	case 0x05:
		return make(INSTRUCTION_SYSTEM_CALL, 0);
	case 0x0b:
		return make(INSTRUCTION_HALT, 0);
	case 0x1e:
		return make(e->has_repeat && e->reg == 7 ? INSTRUCTION_LANDING : INSTRUCTION_OTHER,
			    0);
	case 0x1f:
		return make(INSTRUCTION_NOP, 0);
	case 0x80 ... 0x8f:
		return make(INSTRUCTION_JUMP_IF, e->immediate);
	}
	return make(INSTRUCTION_OTHER, 0);
}

bool instruction_decode(const uint8_t *code, size_t available, struct instruction *instruction)
{
	/* With zeros behind the bytes, the length needs checking only once, at the end. */
	uint8_t bytes[LONGEST_INSTRUCTION * 3] = { 0 };
	size_t limit = available < LONGEST_INSTRUCTION ? available : LONGEST_INSTRUCTION;
	memcpy(bytes, code, limit);

	struct encoding e = { .base = NO_BASE };
	const uint8_t *at = read_opcode(read_prefixes(bytes, bytes + limit, &e), &e);
	if (!is_valid(&e))
		return false;
	if (has_modrm(&e))
		at = read_modrm(at, &e);
	unsigned immediate = immediate_size(&e);
	e.immediate = read_signed(at, immediate);

	*instruction = classify(&e);
	instruction->size = (uint8_t)(at + immediate - bytes);
	return instruction->size <= limit;
}

bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction)
{
	size_t available;
	const uint8_t *bytes = code->bytes(code->data, address, &available);
	return bytes && instruction_decode(bytes, available, instruction);
}

bool code_starts_with(const struct code *code, uint64_t address, const char *text, size_t size)
{
	size_t available;
	const uint8_t *bytes = code->bytes(code->data, address, &available);
	return bytes && available >= size && memcmp(bytes, text, size) == 0;
}
