/* An interpreter of classic BPF, as far as seccomp accepts it. */
#include "agent/core/seccomp.h"

#include <linux/seccomp.h>
#include <stdint.h>

#include "agent/arch/system.h"

#define DATA_WORDS (sizeof(struct seccomp_data) / sizeof(uint32_t))
#define FIRST_ARGUMENT_WORD (offsetof(struct seccomp_data, args) / sizeof(uint32_t))

struct machine {
	uint32_t a, x;
	uint32_t scratch[BPF_MEMWORDS];
	union {
		struct seccomp_data call;
		uint32_t words[DATA_WORDS];
	};
	size_t known_words;
};

static bool load(const struct machine *machine, struct sock_filter step, uint32_t *to)
{
	if (BPF_MODE(step.code) == BPF_IMM)
		*to = step.k;
	else if (BPF_MODE(step.code) == BPF_LEN)
		*to = sizeof(struct seccomp_data);
	else if (BPF_MODE(step.code) == BPF_MEM)
		*to = machine->scratch[step.k % BPF_MEMWORDS];
	else if (step.k / sizeof(uint32_t) < machine->known_words)
		*to = machine->words[step.k / sizeof(uint32_t)];
	else
		return false;
	return true;
}

static uint32_t compute(unsigned operation, uint32_t a, uint32_t operand)
{
	switch (operation) {
	case BPF_ADD:
		return a + operand;
	case BPF_SUB:
		return a - operand;
	case BPF_MUL:
		return a * operand;
	case BPF_DIV:
		return a / operand;
	case BPF_OR:
		return a | operand;
	case BPF_AND:
		return a & operand;
	case BPF_XOR:
		return a ^ operand;
	case BPF_LSH:
		return a << operand % 32;
	case BPF_RSH:
		return a >> operand % 32;
	default:
		return -a;
	}
}

static uint32_t jump_of(struct sock_filter step, uint32_t a, uint32_t operand)
{
	switch (BPF_OP(step.code)) {
	case BPF_JEQ:
		return a == operand ? step.jt : step.jf;
	case BPF_JGT:
		return a > operand ? step.jt : step.jf;
	case BPF_JGE:
		return a >= operand ? step.jt : step.jf;
	case BPF_JSET:
		return a & operand ? step.jt : step.jf;
	default:
		return step.k;
	}
}

static uint32_t run(struct machine *machine, const struct sock_filter *code, size_t length)
{
	for (size_t at = 0; at < length; at++) {
		struct sock_filter step = code[at];
		uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine->x : step.k;
		switch (BPF_CLASS(step.code)) {
		case BPF_LD:
		case BPF_LDX:
			if (!load(machine, step,
				  BPF_CLASS(step.code) == BPF_LD ? &machine->a : &machine->x))
				return SECCOMP_RET_KILL;
			break;
		case BPF_ST:
			machine->scratch[step.k % BPF_MEMWORDS] = machine->a;
			break;
		case BPF_STX:
			machine->scratch[step.k % BPF_MEMWORDS] = machine->x;
			break;
		case BPF_ALU:
			if (BPF_OP(step.code) == BPF_DIV && !operand)
				return SECCOMP_RET_KILL;
			machine->a = compute(BPF_OP(step.code), machine->a, operand);
			break;
		case BPF_JMP:
			at += jump_of(step, machine->a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(step.code) == BPF_A ? machine->a : step.k;
		default:
			if (BPF_MISCOP(step.code) == BPF_TAX)
				machine->x = machine->a;
			else
				machine->a = machine->x;
		}
	}
	return SECCOMP_RET_KILL;
}

bool seccomp_allows(const struct sock_filter *code, size_t length, long number,
		    const long arguments[6])
{
	struct machine machine = {
		.call = { .nr = (int)number,
			  .arch = SYSTEM_AUDIT_ARCH,
			  .instruction_pointer = (uintptr_t)seccomp_allows },
		.known_words = arguments ? DATA_WORDS : FIRST_ARGUMENT_WORD,
	};
	for (unsigned i = 0; arguments && i < 6; i++)
		machine.call.args[i] = arguments[i];
	return (run(&machine, code, length) & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ALLOW;
}
