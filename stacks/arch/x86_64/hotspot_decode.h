/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Splits the code that HotSpot generates into instructions, in few enough branches for the BPF
 * verifier. BPF and the host both compile this. */
#pragma once

#include <stdbool.h>

#include "stacks/arch/verifier.h"

/* So much code is read before and after an address. */
#define HOTSPOT_CODE_BEFORE 16
#define HOTSPOT_CODE_AFTER 288
#define HOTSPOT_CODE_MASK 511

/* As instructions number them. */
enum x86_register { X86_AX, X86_DX = 2, X86_BX, X86_SP, X86_BP, X86_DI = 7, X86_R8, X86_R13 = 13 };

#define X86_ESCAPED 0x100
/* An opcode that has nothing to do with the stack or with jumps. */
#define X86_OTHER 0x200
#define X86_WIDE 8

struct hotspot_code {
	/* The next instruction, and the end of what is code; both count from the first byte. */
	uint32_t at, end;
	uint32_t has_size_prefix;

	/* The last one decoded. */
	uint32_t start, opcode, rex, modrm, sib;
	int32_t displacement, immediate;

	/* Any masked index leaves room for a word. */
	uint8_t bytes[HOTSPOT_CODE_MASK + 1 + sizeof(uint64_t)];
};

READER_INLINE uint64_t hotspot_code_word(const struct hotspot_code *code, uint64_t at)
{
	typedef uint64_t __attribute__((may_alias, aligned(1))) loose_word;
	const uint8_t *bytes = code->bytes + (at & HOTSPOT_CODE_MASK);
#ifdef __bpf__
	/* The compiler would load each byte by itself. */
	return *(const uint64_t *)bytes;
#endif
	return *(const loose_word *)bytes;
}

/* What follows an opcode: the size of its immediate, and these. */
#define X86_IMMEDIATE 0x07
#define X86_MODRM 0x08
#define X86_PREFIX 0x10
#define X86_INVALID 0x20

// clang-format off
#define X86_ARITHMETIC(op) [op ... op + 3] = X86_MODRM, [op + 4] = 1, [op + 5] = 4
#ifdef __bpf__
/* The loader fills .rodata itself with the settings. */
__attribute__((section(".rodata.shapes")))
#endif
static const uint8_t x86_shapes[2 * X86_ESCAPED] = {
	X86_ARITHMETIC(0x00), X86_ARITHMETIC(0x08), X86_ARITHMETIC(0x10), X86_ARITHMETIC(0x18),
	X86_ARITHMETIC(0x20), X86_ARITHMETIC(0x28), X86_ARITHMETIC(0x30), X86_ARITHMETIC(0x38),
	[0x2e] = X86_PREFIX, [0x3e] = X86_PREFIX, [0x63] = X86_MODRM, [0x64 ... 0x67] = X86_PREFIX,
	[0x68] = 4, [0x69] = X86_MODRM | 4, [0x6a] = 1, [0x6b] = X86_MODRM | 1, [0x70 ... 0x7f] = 1,
	[0x80] = X86_MODRM | 1, [0x81] = X86_MODRM | 4, [0x83] = X86_MODRM | 1,
	[0x84 ... 0x8f] = X86_MODRM, [0xa0 ... 0xa3] = X86_INVALID, [0xa8] = 1, [0xa9] = 4,
	[0xb0 ... 0xb7] = 1, [0xb8 ... 0xbf] = 4, [0xc0 ... 0xc1] = X86_MODRM | 1,
	[0xc2] = X86_INVALID, [0xc6] = X86_MODRM | 1, [0xc7] = X86_MODRM | 4, [0xcc] = X86_INVALID,
	[0xd0 ... 0xd3] = X86_MODRM, [0xd5] = X86_INVALID, [0xd8 ... 0xdf] = X86_MODRM,
	[0xe0 ... 0xe3] = 1, [0xe8 ... 0xe9] = 4, [0xeb] = 1, [0xf0] = X86_PREFIX,
	[0xf2 ... 0xf3] = X86_PREFIX, [0xf4] = X86_INVALID, [0xf6] = X86_MODRM | 1,
	[0xf7] = X86_MODRM | 4, [0xfe ... 0xff] = X86_MODRM,

	[0x100 ... 0x103] = X86_MODRM, [0x10b] = X86_INVALID, [0x10d] = X86_MODRM,
	[0x110 ... 0x12f] = X86_MODRM, [0x140 ... 0x16f] = X86_MODRM,
	[0x170 ... 0x173] = X86_MODRM | 1, [0x174 ... 0x176] = X86_MODRM,
	[0x178 ... 0x17f] = X86_MODRM, [0x180 ... 0x18f] = 4, [0x190 ... 0x19f] = X86_MODRM,
	[0x1a3] = X86_MODRM, [0x1a4] = X86_MODRM | 1, [0x1a5] = X86_MODRM, [0x1ab] = X86_MODRM,
	[0x1ac] = X86_MODRM | 1, [0x1ad ... 0x1b9] = X86_MODRM, [0x1ba] = X86_MODRM | 1,
	[0x1bb ... 0x1c1] = X86_MODRM, [0x1c2] = X86_MODRM | 1, [0x1c3] = X86_MODRM,
	[0x1c4 ... 0x1c6] = X86_MODRM | 1, [0x1c7] = X86_MODRM, [0x1d0 ... 0x1fe] = X86_MODRM,
	[0x1ff] = X86_INVALID,
};
// clang-format on

/* Moves past the opcode, and gives its shape. */
PURE_READER_FUNCTION int hotspot_decode_opcode(struct hotspot_code *code)
{
	if (!code)
		return X86_INVALID;
	uint64_t word = hotspot_code_word(code, code->at);
	code->rex = 0;
	if ((word & 0xf0) == 0x40) {
		code->rex = word & 0xff;
		code->at++;
		word >>= 8;
	}
	uint32_t first = word & 0xff, map = word >> 8 & 7, size = 1;
	if (first == 0xc5) {
		map = 1;
		size = 3;
	} else if (first == 0xc4) {
		size = 4;
	} else if (first == 0x62) {
		size = 5;
	} else if (first == 0x0f && (word & 0xfd00) == 0x3800) {
		map = (word & 0x200) ? 3 : 2;
		size = 3;
	} else if (first == 0x0f) {
		map = 1;
		size = 2;
	} else {
		map = 0;
	}
	code->at += size;
	uint32_t opcode = (word >> (size - 1) * 8 & 0xff) | (map & 1) * X86_ESCAPED;
	code->opcode = size > 2 ? X86_OTHER : opcode;
	if (map > 1)
		return X86_MODRM | (map == 3);
	return x86_shapes[at_most(opcode, sizeof(x86_shapes) - 1)];
}

PURE_READER_FUNCTION int hotspot_decode_operand(struct hotspot_code *code)
{
	if (!code)
		return 0;
	uint64_t word = hotspot_code_word(code, code->at++);
	uint32_t mode = word >> 6 & 3, base = word & 7;
	code->modrm = word & 0xff;
	if (mode == 3)
		return 0;
	if (base == X86_SP) {
		word >>= 8;
		code->sib = word & 0xff;
		code->at++;
		base = word & 7;
	}
	if (mode == 1) {
		code->displacement = (int32_t)(word << 16) >> 24;
		code->at++;
	} else if (mode == 2 || base == X86_BP) {
		code->displacement = (int32_t)(word >> 8);
		code->at += 4;
	}
	return 0;
}

/* False at the end, and at what does not go on. A prefix counts as an instruction. */
PURE_READER_FUNCTION int hotspot_decode(struct hotspot_code *code)
{
	if (!code)
		return false;
	code->start = code->at;
	code->modrm = code->sib = code->displacement = 0;
	uint32_t shape = hotspot_decode_opcode(code);
	if (shape & X86_INVALID)
		return false;
	if (shape & X86_PREFIX) {
		code->has_size_prefix |= code->opcode == 0x66;
		return code->at <= code->end;
	}
	if (shape & X86_MODRM)
		hotspot_decode_operand(code);
	uint32_t size = shape & X86_IMMEDIATE, opcode = code->opcode;
	uint64_t word = hotspot_code_word(code, code->at);
	code->immediate = size == 1 ? (int8_t)word : (int32_t)word;
	/* Of this group, only `test` has an immediate. */
	if ((opcode | 1) == 0xf7 && code->modrm & 0x30)
		size = 0;
	else if ((opcode | 7) == 0xbf && code->rex & X86_WIDE)
		size = 8;
	else if (size == 4 && code->has_size_prefix)
		size = 2;
	code->has_size_prefix = false;
	code->at += size;
	return code->at <= code->end;
}
