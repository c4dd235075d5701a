/* The very build of a program or library that a recording ran, and its functions' instructions. */
#pragma once

#include "analysis/annotation/code_finder.h"
#include "stacks/symbols/name_pool.h"
#include "stacks/symbols/source_checksum.h"
#include "stacks/target/image/elf_file.h"

/* What the binaries of one thread share. The members that start as 0 are made when needed. */
struct binary_tools {
	const char *const *symbol_folders;
	/* The bytes of code that may yet be read. */
	size_t code_budget;
	struct name_pool pool;
	struct disassembler *disassembler;
};

void binary_tools_clear(struct binary_tools *tools);

struct binary;

/* Never NULL, even where the file is not found. Takes @root, which may be OWN_ROOT. */
struct binary *binary_open(const struct code_origin *origin, int root, struct binary_tools *tools);
void binary_free(struct binary *binary);

/* As a code_finder's find_code(). */
const struct found_code *binary_find_code(struct binary *binary, struct file_address address,
					  const char **problem);

const struct build_id *binary_build_id(const struct binary *binary);
/* When it was built at the latest, in nanoseconds since 1970; or 0. */
uint64_t binary_build_time(const struct binary *binary);
/* Whether @text is what the compiler read at @path. */
enum checksum_verdict binary_check_source(struct binary *binary, const char *path,
					  struct bytes text);
