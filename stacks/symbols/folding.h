/* Tells functions that share their code because it was the same from aliases of one function. */
#pragma once

#include "stacks/symbols/definitions.h"
#include "stacks/symbols/name_pool.h"
#include "stacks/symbols/symbol_table.h"

/* Whether @file came from gold, lld or mold. GNU ld folds nothing. */
bool linker_can_fold(const struct elf_file *file);

struct folding_evidence {
	bool linker_can_fold;
	/* NULL without DWARF. It is whole if it has every unit that could have lost a function. */
	const struct definitions *definitions;
	bool is_whole;
};

/* Of the functions but one that lie behind some code. */
struct folding {
	uint32_t proven;
	/* Further ones, unless their symbols are aliases. */
	uint32_t possible;
};

struct folding folding_count(const struct aliases *aliases, const struct folding_evidence *evidence,
			     struct name_pool *pool);
