/* Reads a target's instructions, which it does not notice. They come from its memory. Where that is
 * gone or closed to profd, .NET's come from the files that it has mapped. */
#pragma once

#include "stacks/target/process.h"

/* Has a few pages of one process, kept for as long as they can be trusted. */
typedef struct target_code target_code;

struct target_code *target_code_new(struct process *process);
void target_code_free(struct target_code *code);

/* Takes over @fd, a file without a name that the process maps its code from. */
void target_code_give_file(struct target_code *code, int fd);

/* A descriptor of the assembly or the given file that is mapped at @address, and the @offset in it;
 * or -1. Good until the next call. */
int target_code_file(struct target_code *code, uint64_t address, uint64_t *offset);

bool target_code_read(struct target_code *code, uint64_t address, void *to, size_t size);

/* The bytes at @address, as read after @time if that can still be done, and how many follow; or
 * NULL. Good until the next call. */
const uint8_t *target_code_at(struct target_code *code, uint64_t address, uint64_t time,
			      size_t *available);
