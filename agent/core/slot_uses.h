/* Finds out what an object's code does with the words in its global offset table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct slot_use {
	uintptr_t word;
	/* Some code takes the word as a value, rather than only calling through it. */
	bool is_read;
	/* It compares that value with another, at once or within a few instructions. */
	bool is_compared;
};

/* Adds what @code does to each of @uses. It errs towards finding a use. */
void slot_uses_find(const uint8_t *code, size_t size, struct slot_use *uses, size_t count);

/* Whether @code is what the slot of the PLT's relocation number @index holds until it is bound.
 * It reads up to LAZY_STUB_SIZE bytes. */
#define LAZY_STUB_SIZE 9
bool slot_is_lazy_stub(const uint8_t *code, size_t index);
