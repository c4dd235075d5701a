/* Where one Go program keeps its goroutines. No symbol and no version is needed: the runtime's code
 * refers to its variables, and the garbage collector's description of a type names its fields. */
#pragma once

#include "stacks/target/image/image.h"
#include "stacks/target/memory.h"

/* No field that is read lies further into a g, which is Go's record of a goroutine. */
#define GO_G_ROOM 512
#define GO_WAIT_REASONS 128
#define GO_WAIT_REASON_SIZE 48

struct go_program {
	struct image *image;
	/* What to take from a file address to get the process's. */
	uint64_t bias;
	struct target_memory *memory;
};

struct go_g_layout {
	/* Offsets. Before Go 1.17 nothing counts a goroutine's runs, and that one is 0. */
	uint16_t stack, m, sched, status, id, reason, runs;
	/* How much of a g holds them all. */
	uint16_t size;
	/* Empty where the program has no text for it. */
	char reasons[GO_WAIT_REASONS][GO_WAIT_REASON_SIZE];
};

/* The address of runtime.allgs, the slice of every g that was ever made; or 0. Reads no memory. */
uint64_t go_find_all_goroutines(const struct go_program *program);

/* The program must have been relocated. */
bool go_find_g_layout(const struct go_program *program, struct go_g_layout *layout);

/* Each architecture has this: the variable or constant whose address the instruction at the start
 * of @code takes, or that it loads or stores; else 0. Returns its size, or 0 if it is none. */
size_t go_code_reference(const uint8_t *code, size_t available, uint64_t address, uint64_t *target);
