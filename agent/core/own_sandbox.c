/* Searches the executable's largest segment of code. */
#include "agent/core/own_sandbox.h"

#include <link.h>
#include <sys/auxv.h>

#include "agent/core/bare_seccomp.h"
#include "agent/core/go_stack.h"

/* More would take a dormant agent too long, and read too much from the disk. Go makes all its calls
 * past libc, so it is searched at any size, and gives a dormant agent no need to. */
#define LONGEST_CODE (16 << 20)

static uintptr_t code_start;
static size_t code_size;
static _Atomic enum { UNSEARCHED, ABSENT, PRESENT } verdict;
static _Atomic bool is_watched;

void own_sandbox_start(void)
{
	const ElfW(Phdr) *first = (const void *)getauxval(AT_PHDR), *table = NULL;
	for (const ElfW(Phdr) *each = first, *end = first + getauxval(AT_PHNUM); each < end;
	     each++) {
		if (each->p_type == PT_PHDR)
			table = each;
		if (table && each->p_type == PT_LOAD && each->p_flags == (PF_R | PF_X) &&
		    each->p_filesz > code_size) {
			code_start = (uintptr_t)first - table->p_vaddr + each->p_vaddr;
			code_size = each->p_filesz;
		}
	}
}

void profd_own_sandbox_watch(void)
{
	is_watched = true;
}

bool own_sandbox_exists(void)
{
	if (verdict == UNSEARCHED && (code_size <= LONGEST_CODE || go_stack_is_known()))
		verdict =
			bare_seccomp_is_in((const void *)code_start, code_size) ? PRESENT : ABSENT;
	return verdict == PRESENT;
}

bool own_sandbox_may_bind(void)
{
	return is_watched && own_sandbox_exists();
}

void own_sandbox_before_guard(uintptr_t start, size_t size)
{
	if (start < code_start + code_size && start + size > code_start && !own_sandbox_exists())
		verdict = ABSENT;
}
