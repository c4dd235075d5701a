/* The kernel's functions, as /proc/kallsyms lists them. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct kernel_symbol {
	/* The name is NULL where no function holds the address, and the module outside one. */
	const char *name, *module;
	uint32_t size;
	uint64_t start;
};

/* Tells @symbol from its namesakes in its module. It is the same after each boot, and so gives no
 * address away. 0 for a BPF program, whose name holds a hash of its code. */
uint32_t kernel_symbol_serial(struct kernel_symbol symbol);

typedef struct kernel_names kernel_names;

/* Fails where the list cannot be read, or hides its addresses. */
struct kernel_names *kernel_names_read(const char *path, GError **error);
void kernel_names_free(struct kernel_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kernel_names, kernel_names_free)

/* The function that holds @address. Its texts live as long as @names. */
struct kernel_symbol kernel_names_find(const struct kernel_names *names, uint64_t address);
