/* Go's compiler reaches its variables and types relative to the instruction pointer. */
#include "stacks/runtimes/go/layout.h"

#include "arch/instruction.h"

enum { STORE = 0x89, LOAD = 0x8b, LOAD_ADDRESS = 0x8d };

size_t go_code_reference(const uint8_t *code, size_t available, uint64_t address, uint64_t *target)
{
	struct instruction instruction;
	*target = 0;
	if (!instruction_decode(code, available, &instruction))
		return 0;
	/* REX.W, the opcode, a ModRM that says rip, and the distance. */
	int32_t distance;
	if (instruction.size == 3 + sizeof(distance) && (code[0] & 0xf8) == 0x48 &&
	    (code[1] == STORE || code[1] == LOAD || code[1] == LOAD_ADDRESS) &&
	    (code[2] & 0xc7) == 5) {
		memcpy(&distance, code + 3, sizeof(distance));
		*target = address + instruction.size + distance;
	}
	return instruction.size;
}
