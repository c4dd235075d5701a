/* Finds the file in whose data an address lies, so that it can be named like a frame. */
#pragma once

#include "stacks/target/process.h"

/* It has no image where @address is in none's, as on a heap or a stack. */
struct frame variable_locate(struct process *process, struct process_address address);

struct elf_file;

/* Whether @address lies in a segment of @file that holds variables and no code. Any thread. */
bool elf_file_holds_variable(const struct elf_file *file, struct file_address address);
