/* The kernel emulates a probed instruction, or steps through a copy of it. */
#include "stacks/arch/breakpoint.h"

#include <string.h>

#include "arch/instruction.h"

/* EVEX and the two forms of VEX. Some kernels take such an opcode for that of a branch or a nop. */
#define VECTOR_PREFIXES "\x62\xc4\xc5"
/* lock, and the segments es, cs, ss and ds. */
#define REFUSED_PREFIXES "\xf0\x26\x2e\x36\x3e"
/* The kernel's UPROBE_XOL_SLOT_BYTES. */
#define COPY_SLOT_SIZE 128
#define TRAP_SIZE 1

const char *breakpoint_danger(const uint8_t *code, size_t available, bool must_be_nop)
{
	struct instruction instruction;
	if (!instruction_decode(code, available, &instruction))
		return "its bytes are no instruction";
	if (must_be_nop && instruction.kind != INSTRUCTION_NOP)
		return "the note does not lead to a nop";
	if (instruction.kind == INSTRUCTION_HALT)
		return "its instruction is a trap";
	if (code[0] && strchr(VECTOR_PREFIXES, code[0]))
		return "some kernels skip an AVX instruction under a breakpoint";
	if (code[0] && strchr(REFUSED_PREFIXES, code[0]))
		return "the kernel cannot step through an instruction with that prefix";
	if (available >= sizeof(SIGNAL_RETURN) - 1 &&
	    memcmp(code, SIGNAL_RETURN, sizeof(SIGNAL_RETURN) - 1) == 0)
		return "unwinders know the return from a signal by these very bytes";
	return NULL;
}

uint64_t breakpoint_offset_in_copy(uint64_t ip)
{
	return ip % COPY_SLOT_SIZE;
}

/* The kernel moves ip back after the trap, and sp before ip as it emulates a push. Callers align
 * the stack to two words, so a push shows in sp at any depth. */
bool breakpoint_settle(struct registers *registers, uint64_t address, uint64_t hit_sp)
{
	if (registers->values[REGISTER_IP] - address > TRAP_SIZE)
		return false;
	bool has_pushed = (registers->values[REGISTER_SP] ^ hit_sp) & sizeof(uint64_t);
	registers->values[REGISTER_IP] = address + (has_pushed ? TRAP_SIZE : 0);
	return true;
}
