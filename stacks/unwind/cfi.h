/* What profd makes of one row of libdw's call frame information. */
#pragma once

#include <elfutils/libdw.h>

#include "base/address.h"
#include "stacks/arch/registers.h"
#include "stacks/target/memory.h"
#include "stacks/unwind/rule.h"

struct image;

/* The row for @address, from .eh_frame or else .debug_frame; or NULL. Release it with free(). */
Dwarf_Frame *cfi_find_row(struct image *image, struct file_address address);

/* @row as a compact rule, which holds from @address to just before @until. */
struct rule cfi_compact_row(Dwarf_Frame *row, struct file_address address,
			    struct file_address *until);

/* Takes @registers to the caller's by all that @row says, or leaves them and says why not. One
 * that @row does not mention stays as it is, even if a call may change it. @slot gets the address
 * at which the return address lies, readable or not; or 0. */
enum walk_end cfi_step(Dwarf_Frame *row, struct registers *registers, struct target_memory *memory,
		       uint64_t *slot);
