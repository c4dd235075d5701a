/* The agent's share of the program's address space. It is kept small, and out of mlockall(). */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <profd/agent.h>

/* Counts a range as the agent's, until profd_footprint_unmap(). Returns @start, which may be NULL.
 */
void *footprint_add(void *start, size_t size);
PROFD_API void profd_footprint_unmap(void *start, size_t size);

/* Zeroed private memory, or NULL. */
PROFD_API void *profd_footprint_allocate(size_t size);

/* Whether @size more bytes are a small part of what the program may map. */
bool footprint_may_grow(size_t size);

/* For the wrappers. */

/* Counts the image of the library that begins with @header. */
PROFD_API void profd_footprint_add_image(const Elf64_Ehdr *header);

/* At the start, and after the program has set its limit on address space. */
PROFD_API void profd_footprint_read_limit(void);

/* Does what mlockall() would do without the agent. Returns 0, or a negated errno. */
PROFD_API long profd_lock_all(int flags);

/* That of the library whose code names it. */
extern const Elf64_Ehdr own_elf_header __asm__("__ehdr_start")
	__attribute__((visibility("hidden")));
