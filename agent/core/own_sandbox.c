/* Searches the largest segment of code of the executable, and of each library that it began with.
 */
#include "agent/core/own_sandbox.h"

#include <sys/auxv.h>

#include "agent/core/bare_seccomp.h"
#include "agent/core/go_stack.h"

/* More would take a dormant agent too long, and read too much from the disk. Go makes all its calls
 * past libc, so it is searched at any size, and gives a dormant agent no need to. */
#define LONGEST_CODE (16 << 20)
#define MOST_LIBRARIES 31

static struct segment {
	uintptr_t start;
	size_t size;
} program, libraries[MOST_LIBRARIES];
static size_t library_count, library_bytes;
static _Atomic enum { UNSEARCHED, ABSENT, PRESENT } verdict;
static _Atomic bool is_watched;

static struct segment find_code(const ElfW(Phdr) * first, size_t count, uintptr_t bias)
{
	struct segment code = { 0 };
	for (const ElfW(Phdr) *each = first; each < first + count; each++)
		if (each->p_type == PT_LOAD && each->p_flags == (PF_R | PF_X) &&
		    each->p_filesz > code.size)
			code = (struct segment){ bias + each->p_vaddr, each->p_filesz };
	return code;
}

void own_sandbox_start(void)
{
	const ElfW(Phdr) *first = (const void *)getauxval(AT_PHDR);
	size_t count = getauxval(AT_PHNUM);
	for (const ElfW(Phdr) *each = first; each < first + count; each++)
		if (each->p_type == PT_PHDR)
			program = find_code(first, count, (uintptr_t)first - each->p_vaddr);
}

void profd_own_sandbox_add(const struct dl_phdr_info *library)
{
	struct segment code =
		find_code(library->dlpi_phdr, library->dlpi_phnum, library->dlpi_addr);
	if (library_count == MOST_LIBRARIES || code.size > LONGEST_CODE - library_bytes)
		return;
	libraries[library_count++] = code;
	library_bytes += code.size;
}

void profd_own_sandbox_watch(void)
{
	is_watched = true;
}

static bool has_call(struct segment code)
{
	return bare_seccomp_is_in((const void *)code.start, code.size);
}

static bool search(void)
{
	for (size_t i = 0; i < library_count; i++)
		if (has_call(libraries[i]))
			return true;
	return has_call(program);
}

bool own_sandbox_exists(void)
{
	if (verdict == UNSEARCHED && (program.size <= LONGEST_CODE || go_stack_is_known()))
		verdict = search() ? PRESENT : ABSENT;
	return verdict == PRESENT;
}

bool own_sandbox_may_bind(void)
{
	return is_watched && own_sandbox_exists();
}

static bool overlaps(struct segment code, uintptr_t start, size_t size)
{
	return start < code.start + code.size && start + size > code.start;
}

void own_sandbox_before_guard(uintptr_t start, size_t size)
{
	if (verdict != UNSEARCHED)
		return;
	bool holds_code = overlaps(program, start, size);
	for (size_t i = 0; i < library_count; i++)
		holds_code |= overlaps(libraries[i], start, size);
	if (holds_code && !own_sandbox_exists())
		verdict = ABSENT;
}
