/* Spells instructions, through Capstone. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/address.h"

/* One thread at a time. */
struct disassembler;

/* NULL where Capstone is not installed; @problem then gets cause and cure, as a constant. */
struct disassembler *disassembler_open(const char **problem);
void disassembler_free(struct disassembler *disassembler);

struct disassembled {
	/* At least 1, and no more than were available. */
	uint8_t size;
	/* Where a call or a jump leads, if the instruction itself tells; else 0. */
	struct file_address target;
	bool is_call;
};

/* Sets @text to the instruction at @code. What Capstone does not know is given as bytes. */
struct disassembled disassemble(struct disassembler *disassembler, const uint8_t *code,
				size_t available, struct file_address address, GString *text);
