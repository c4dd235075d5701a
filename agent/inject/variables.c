/* The kernel does the reading, since a program may have put guard pages among its variables. */
#include "agent/inject/variables.h"

#include <sys/uio.h>

#include "agent/arch/system.h"
#include "agent/core/thread.h"

/* Of the initialised data, and of the rest. What lies further in is mostly tables and buffers. */
#define LONGEST_SEARCH (1 << 20)
#define COPY_WORDS 2048

static void *copy[COPY_WORDS];

static void search(uintptr_t at, size_t size, variable_visitor *visit, void *data)
{
	uintptr_t end = (at + (size < LONGEST_SEARCH ? size : LONGEST_SEARCH)) & -sizeof(*copy);
	for (at &= -sizeof(*copy); at < end;) {
		size_t length = end - at < sizeof(copy) ? end - at : sizeof(copy);
		struct iovec to = { copy, length }, from = { (void *)at, length };
		long copied =
			system_call(SYS_process_vm_readv, profd_thread_id(), &to, 1, &from, 1, 0);
		for (long i = 0; i < copied / (long)sizeof(*copy); i++) {
			struct route *route = copy[i] ? routes_find_address(copy[i]) : NULL;
			if (route)
				visit((void **)at + i, route, data);
		}
		at = copied > 0 ? at + copied : (at + system_page_size()) & -system_page_size();
	}
}

void variables_visit(const struct dl_phdr_info *info, variable_visitor *visit, void *data)
{
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		if (each->p_type != PT_LOAD || !(each->p_flags & PF_W))
			continue;
		uintptr_t start = info->dlpi_addr + each->p_vaddr;
		search(start, each->p_filesz, visit, data);
		search(start + each->p_filesz, each->p_memsz - each->p_filesz, visit, data);
	}
}
