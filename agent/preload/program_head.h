/* Reads the start of a program's file, and leaves the process's locks on that file alone. */
#pragma once

#include "agent/abi/preload.h"

/* A head_reader. It allocates nothing. @head must be aligned to 8 bytes. */
void program_head_read(const char *path, char head[PROGRAM_HEAD_SIZE]);
