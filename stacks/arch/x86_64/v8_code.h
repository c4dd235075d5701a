/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows V8's instructions ahead of an interrupted one, until they show whether it has a frame.
 * Its builtins build theirs only on the paths that need one. BPF and the host both compile this. */
#pragma once

#include "arch/step.h"

/* At a function's entry; and in the interpreter. */
#define V8_FUNCTION_REGISTER REGISTER_DI
#define V8_BYTECODE_REGISTER REGISTER_R12
#define V8_OFFSET_REGISTER REGISTER_R9

#define V8_CODE_ALIGNMENT 64

/* Whether the interpreter's handlers return to @bytes: `mov -32(%rbp),%r12` behind `call *%rcx`. */
STEP_INLINE bool v8_is_dispatch(uint64_t before, uint64_t bytes)
{
	return before >> 48 == 0xd1ff && (uint32_t)bytes == 0xe0658b4c;
}

/* From the start of a conditional jump at @bytes, of which @size are there, to its target; or 0. */
STEP_INLINE int64_t v8_branch_distance(const uint8_t *bytes, uint64_t size)
{
	int32_t distance;
	if (size < 2 + sizeof(distance) || bytes[0] != 0x0f || (bytes[1] & 0xf0) != 0x80)
		return 0;
	__builtin_memcpy(&distance, bytes + 2, sizeof(distance));
	return (int64_t)distance + 2 + (int64_t)sizeof(distance);
}

/* From the end of the instruction at @bytes to the variable that it fetches and adds to; or 0. */
STEP_INLINE int32_t v8_counter_distance(const uint8_t *bytes, uint64_t size)
{
	/* lock xadd %ANY,N(%rip), on 32 bits */
	int32_t distance;
	bool has_rex = size == 9 && bytes[1] == 0x44;
	const uint8_t *opcode = bytes + 1 + has_rex;
	if (size != 8u + has_rex || bytes[0] != 0xf0 || opcode[0] != 0x0f || opcode[1] != 0xc1 ||
	    (opcode[2] & 0xc7) != 5)
		return 0;
	__builtin_memcpy(&distance, opcode + 3, sizeof(distance));
	return distance;
}

enum v8_verdict {
	V8_TRACE_GOES_ON,
	V8_HAS_FRAME,
	/* The frame pointer is the caller's. */
	V8_LACKS_FRAME,
	V8_UNDECIDED,
};

/* Where a word was at the interruption: so many bytes above the stack pointer, or one of these. */
#define V8_NOWHERE (-1)
#define V8_IN_REGISTER(number) (-2 - (int32_t)(number))

#define V8_TRACE_BYTES 128
#define V8_LONGEST_INSTRUCTION 16
/* The bytes start this far before the first instruction. */
#define V8_TRACE_LOOKBACK 20
#define V8_FAR_JUMP (1 << 20)

struct v8_trace {
	struct v8_path {
		uint64_t ip;
		/* How far the stack pointer has risen, and the end of what has been pushed. */
		int32_t depth, written;
		/* Where the word on top of the stack was, and the one that was last popped. */
		int32_t top, popped;
		/* The register that took the latter, as instructions number it, plus one. */
		uint8_t popped_into;
		bool has_lost_sp;
	} path;
	/* The furthest that was not taken, unless its ip is 0. */
	struct v8_path branch;
	uint64_t bytes_address;
	bool has_called, is_in_builtin;
	uint8_t bytes[V8_TRACE_BYTES + V8_LONGEST_INSTRUCTION];
	/* The instruction that was last decoded. Only an opcode of one byte is below 0x100. */
	uint32_t opcode, rex, modrm, sib, size;
	int32_t displacement, immediate;
};

STEP_INLINE uint32_t v8_byte(const struct v8_trace *trace, uint64_t at)
{
	return trace->bytes[at % V8_TRACE_BYTES];
}

STEP_INLINE int32_t v8_number(const struct v8_trace *trace, uint64_t at, uint32_t size)
{
	int32_t number;
	__builtin_memcpy(&number, &trace->bytes[at % V8_TRACE_BYTES], sizeof(number));
	return size == 1 ? (int8_t)number : number;
}

/* A shape is 8 if the opcode has a ModRM byte, plus the size of its immediate. The low half of each
 * of @shapes is for an opcode of one byte, the high half for one behind 0f. A table spares BPF's
 * verifier the branches, but a program can have none of its own. */
#define V8_OPCODES 256
#ifndef __bpf__
static inline void v8_fill_opcode_shapes(uint8_t *shapes)
{
	// clang-format off
	static const char digits[] =
		"8888140088881400" "8888140088881400" "8888140088881400" "8888140088881400"
		"0000000000000000" "0000000000000000" "000800004<190000" "1111111111111111"
		"9<09888888888888" "0000000000000000" "0000000014000000" "1111111144444444"
		"9920009<30200100" "8888000088888888" "1111111144010000" "0000008800000088"
		"8888000000000800" "8888888888888888" "8888000088888888" "0000000080900000"
		"8888888888888888" "8888888888888888" "8888888888888888" "9999888088888888"
		"4444444444444444" "8888888888888888" "0008980000089888" "8888888888988888"
		"8898999800000000" "8888888888888888" "8888888888888888" "8888888888888888";
	// clang-format on
	for (int i = 0; i < V8_OPCODES; i++)
		shapes[i] = (uint8_t)((digits[i] & 15) | (digits[V8_OPCODES + i] & 15) << 4);
}
#endif

/* Reads the prefixes and the opcode at the path's ip. */
STEP_INLINE void v8_decode_opcode(struct v8_trace *trace)
{
	uint64_t start = trace->path.ip - trace->bytes_address, at = start;
	uint32_t byte = v8_byte(trace, at);
	bool is_short = false;
	for (int i = 0; i < 3 && (byte == 0x66 || (byte & 0xfc) == 0xf0); i++) {
		is_short |= byte == 0x66;
		byte = v8_byte(trace, ++at);
	}
	trace->rex = (uint32_t)is_short << 8;
	if ((byte & 0xf0) == 0x40) {
		trace->rex |= byte;
		byte = v8_byte(trace, ++at);
	}
	uint32_t next = v8_byte(trace, at + 1);
	if (byte == 0xc5 || (byte == 0xc4 && (next & 31) == 1)) {
		at += 2 + (byte == 0xc4);
		byte = 0x100 | v8_byte(trace, at);
	} else if (byte == 0xc4) {
		at += 3;
		byte = (next & 31) == 2 ? 0x138 : 0x13a;
	} else if (byte == 0x0f) {
		at += 1 + ((next & 0xfd) == 0x38);
		byte = 0x100 | next;
	}
	trace->opcode = byte;
	trace->size = (uint32_t)(at + 1 - start);
}

STEP_INLINE void v8_decode_operands(struct v8_trace *trace, const uint8_t *shapes)
{
	uint64_t start = trace->path.ip - trace->bytes_address, at = start + trace->size;
	uint32_t shape = shapes[trace->opcode % V8_OPCODES] >> (trace->opcode >> 6 & 4) & 15;
	uint32_t size = shape & 7;
	uint32_t modrm = trace->modrm = v8_byte(trace, at);
	trace->sib = v8_byte(trace, at + 1);
	trace->displacement = 0;
	at += shape >> 3;
	if (shape & 8 && modrm < 0xc0) {
		uint32_t base = (modrm & 7) == 4 ? v8_byte(trace, at++) : modrm;
		uint32_t width = modrm >> 6 == 1 ? 1 : modrm >> 6 || (base & 7) == 5 ? 4 : 0;
		trace->displacement = width ? v8_number(trace, at, width) : 0;
		at += width;
	}
	if ((trace->opcode & ~1u) == 0xf6 && !(modrm & 0x30))
		size = trace->opcode & 1 ? 4 : 1;
	trace->immediate = v8_number(trace, at, size);
	if ((trace->opcode & ~7u) == 0xb8 && trace->rex & 8)
		size = 8;
	else if (size == 4 && (trace->rex & 0x108) == 0x100)
		size = 2;
	trace->size = (uint32_t)(at + size - start);
}

STEP_INLINE void v8_move_sp(struct v8_path *path, int32_t amount)
{
	path->depth += amount;
	path->top = path->has_lost_sp || path->depth < path->written ? V8_NOWHERE : path->depth;
}

STEP_INLINE void v8_push(struct v8_path *path, int32_t origin)
{
	if (path->depth > path->written)
		path->written = path->depth;
	path->depth -= 8;
	path->top = origin;
}

/* From an instruction's number for a register to DWARF's. */
STEP_INLINE uint32_t v8_register(uint32_t number)
{
	return 0xfedcba9854673120ull >> number * 4 & 15;
}

/* Where the path leads nowhere that tells. */
STEP_INLINE enum v8_verdict v8_take_branch(struct v8_trace *trace)
{
	if (!trace->branch.ip)
		return V8_UNDECIDED;
	trace->path = trace->branch;
	trace->branch.ip = 0;
	return V8_TRACE_GOES_ON;
}

/* Baseline code starts by calling a builtin that builds its frame, with its bytecode in %r12. The
 * call's target may have been moved into %r10 in between. */
STEP_INLINE bool v8_calls_baseline_prologue(const struct v8_trace *trace)
{
	const uint32_t move_size = 10;
	uint64_t at = trace->path.ip - trace->size - trace->bytes_address - move_size;
	if ((uint16_t)v8_number(trace, at, 4) == 0xba49)
		at -= move_size;
	return !trace->is_in_builtin && (uint16_t)v8_number(trace, at, 4) == 0xbc49 &&
	       trace->path.top == 0;
}

/* Runs the instruction that has been decoded. */
STEP_INLINE enum v8_verdict v8_run_instruction(struct v8_trace *trace)
{
	struct v8_path *path = &trace->path;
	uint32_t opcode = trace->opcode, modrm = trace->modrm, operation = modrm >> 3 & 7;
	/* Of an instruction on 64 bits, unless its ModRM byte names one of r8 to r15. */
	uint32_t wide = (trace->rex & 0xd) == 8 ? opcode << 8 | modrm : 0;
	uint32_t number = (opcode & 7) | (trace->rex & 1) << 3;
	path->ip += trace->size;
	uint64_t target = path->ip + trace->immediate;

	/* mov %rsp,%rbp: only the frame pointer lies on top of the return address. */
	if (wide == 0x89e5 || wide == 0x8bec) {
		v8_move_sp(path, 8);
		return V8_LACKS_FRAME;
	}
	if (opcode == 0x55 && number == 5 && modrm == 0x48 && (trace->sib & 0xfd) == 0x89)
		return V8_LACKS_FRAME;
	/* ret; and jmp *%rcx, by which handlers and JavaScript's calls go on. */
	if ((opcode & ~1u) == 0xc2 || (opcode == 0xff && modrm == 0xe1 && !(trace->rex & 1)))
		return V8_LACKS_FRAME;
	/* leave; pop %rbp; mov %rbp,%rsp; mov (%rbp),%rbp */
	if (opcode == 0xc9 || (opcode == 0x5d && number == 5) || wide == 0x89ec || wide == 0x8be5 ||
	    (wide == 0x8b6d && !trace->displacement))
		return V8_HAS_FRAME;
	/* A store into the frame. Only the interpreter's handlers make those without one of their
	 * own. */
	if ((wide & 0xffc7) == 0x8945 && trace->displacement < 0 && !trace->has_called)
		return V8_HAS_FRAME;
	if (opcode == 0xe8 || (opcode == 0xff && operation == 2)) {
		if (v8_calls_baseline_prologue(trace))
			return V8_LACKS_FRAME;
		/* The write barrier is called without a frame too, between pushes and pops. */
		bool may_be_barrier =
			!trace->has_called &&
			(v8_byte(trace, path->ip - trace->bytes_address) & ~7u) == 0x58;
		trace->has_called = true;
		return may_be_barrier ? V8_TRACE_GOES_ON : V8_HAS_FRAME;
	}
	if (opcode == 0xcc || opcode == 0x10b || (opcode == 0xff && operation == 4))
		return v8_take_branch(trace);

	if ((opcode & ~2u) == 0xe9) {
		/* A loop, or a way out to other code. */
		if ((uint32_t)trace->immediate >= V8_FAR_JUMP && trace->branch.ip >= path->ip)
			return v8_take_branch(trace);
		path->ip = target;
	} else if ((opcode & ~15u) == 0x70 || (opcode & ~15u) == 0x180) {
		if (target > path->ip &&
		    (trace->branch.ip < path->ip || target > trace->branch.ip)) {
			trace->branch = *path;
			trace->branch.ip = target;
		}
	} else if ((opcode & ~7u) == 0x50) {
		v8_push(path, path->popped_into == number + 1
				      ? path->popped
				      : V8_IN_REGISTER(v8_register(number)));
	} else if ((opcode & ~2u) == 0x68 || (opcode == 0xff && operation == 6)) {
		v8_push(path, V8_NOWHERE);
	} else if ((opcode & ~7u) == 0x58) {
		path->popped = path->top;
		path->popped_into = (uint8_t)(number + 1);
		v8_move_sp(path, 8);
	} else if ((wide & ~0x200u) == 0x81c4) {
		v8_move_sp(path, trace->immediate);
	} else if ((wide & ~0x200u) == 0x81ec) {
		v8_move_sp(path, -trace->immediate);
	} else if ((wide & 0xff3f) == 0x8d24 && trace->sib == 0x24 && !(trace->rex & 2)) {
		v8_move_sp(path, trace->displacement);
	} else if ((wide & 0xff38) == 0x8d20 || (wide & 0xff38) == 0x8b20 ||
		   (wide & 0xd7f8) == 0x03e0) {
		/* Any other lea, mov, add or sub into %rsp. */
		path->has_lost_sp = true;
		path->top = V8_NOWHERE;
	} else if ((opcode & ~4u) == 0x89 && !(trace->rex & 1) && (modrm & 7) == 4 &&
		   modrm < 0xc0 && (trace->sib & 0xc7) == 0xc4) {
		/* A lea or a store at so many words from %rsp: the arguments are being moved, and
		 * the return address with them. */
		path->has_lost_sp = true;
		path->top = V8_NOWHERE;
	}
	return V8_TRACE_GOES_ON;
}
