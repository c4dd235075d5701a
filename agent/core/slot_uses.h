/* Finds out what an object's code does with the words in its global offset table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct slot_use {
	uintptr_t word;
	/* Some code takes the word as a value, rather than only calling through it. */
	bool is_read;
	/* How many instructions call or jump through it, the stub included. */
	size_t calls;
	/* The linker's stub that jumps through it, and that direct calls go to; or NULL. */
	uint8_t *stub;
};

/* Adds what @code does to each of @uses. It errs towards finding a use. */
void slot_uses_find(const uint8_t *code, size_t size, struct slot_use *uses, size_t count);

/* The word that such a stub jumps through. */
uintptr_t slot_stub_word(const uint8_t *stub);
/* Changes that to another of the same object's. A thread that runs the stub meanwhile uses either.
 */
void slot_stub_aim(uint8_t *stub, uintptr_t word);

/* Whether @code is what the slot of the PLT's relocation number @index holds until it is bound.
 * It reads up to LAZY_STUB_SIZE bytes. */
#define LAZY_STUB_SIZE 9
bool slot_is_lazy_stub(const uint8_t *code, size_t index);
