/* Which programs can load the preload library. The loader complains of any other on that program's
 * standard error, or refuses to run it, so both profd and the library look before an exec. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <string.h>

#include "agent/arch/abi.h"

#define PRELOAD_LIBRARY "libprofd-preload.so"
/* Set to 1, it lets static and Go programs pass the library on to programs that nobody checks. */
#define TRUSTED_LAUNCHERS_VARIABLE "PROFD_TRUSTED_LAUNCHERS"
/* Linkers put the loader's path near the start. */
#define PROGRAM_HEAD_SIZE 2048
/* As many scripts as the kernel follows to their interpreter. */
#define DEEPEST_SCRIPT 4

enum preload_fit {
	PRELOAD_FITS,
	/* Of another architecture or C library. */
	PRELOAD_FOREIGN,
	/* It has no loader to complain, but would pass the library on to any program. */
	PRELOAD_STATIC,
};

/* Reads the start of a regular file into zeroed memory, and leaves it so where it cannot. */
typedef void head_reader(const char *path, char head[PROGRAM_HEAD_SIZE]);

static inline bool preload_is_loader(const char *path)
{
	const char *name = path;
	for (; *path; path++)
		name = *path == '/' ? path + 1 : name;
	return strcmp(name, ABI_LOADER) == 0;
}

static inline enum preload_fit preload_fit_elf(const char head[PROGRAM_HEAD_SIZE])
{
	Elf64_Ehdr header;
	memcpy(&header, head, sizeof(header));
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ABI_MACHINE)
		return PRELOAD_FOREIGN;
	Elf64_Phdr segment;
	for (size_t i = 0, at = header.e_phoff; i < header.e_phnum; i++, at += sizeof(segment)) {
		if (at > PROGRAM_HEAD_SIZE - sizeof(segment))
			return PRELOAD_FITS;
		memcpy(&segment, head + at, sizeof(segment));
		if (segment.p_type != PT_INTERP)
			continue;
		bool is_in_head = segment.p_offset < PROGRAM_HEAD_SIZE &&
				  segment.p_filesz < PROGRAM_HEAD_SIZE - segment.p_offset;
		return !is_in_head || preload_is_loader(head + segment.p_offset) ? PRELOAD_FITS
										 : PRELOAD_FOREIGN;
	}
	return PRELOAD_STATIC;
}

/* A script is judged by its interpreter. */
static inline enum preload_fit preload_fit(const char *path, head_reader *read_head)
{
	char interpreter[256];
	for (unsigned depth = 0; depth <= DEEPEST_SCRIPT; depth++, path = interpreter) {
		_Alignas(8) char head[PROGRAM_HEAD_SIZE + 1] = "";
		read_head(path, head);
		if (head[0] == ELFMAG0 && head[1] == ELFMAG1 && head[2] == ELFMAG2 &&
		    head[3] == ELFMAG3)
			/* The loader, run as a program, names no loader itself. */
			return preload_is_loader(path) ? PRELOAD_FITS : preload_fit_elf(head);
		if (head[0] != '#' || head[1] != '!')
			break;
		const char *word = head + 2;
		while (*word == ' ' || *word == '\t')
			word++;
		size_t length = 0;
		for (; length < sizeof(interpreter) - 1 && (unsigned char)word[length] > ' ';
		     length++)
			interpreter[length] = word[length];
		interpreter[length] = '\0';
	}
	return PRELOAD_FITS;
}
