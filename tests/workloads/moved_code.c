/* moved_code LIBRARY WHOSE HOW SECONDS: copies code to other memory at the same address, as a
 * huge-page loader does, and computes in it. It waits for a cue before and after the copying.
 * With -DLIBRARY, this file is the library. Each of the two copies the other's code.
 *
 * WHOSE is "program", "library", or "all" for every segment of the program. HOW is
 *   mremap, unmap, memfd, file: the way to put the copy in place
 *   swapped:     by mremap, and the copy has other instructions when it comes
 *   prepared:    the same, but the copy was made and executable before the first cue
 *   closed:      no copy; the library is closed, and the program computes
 *   patched:     the copy has other instructions from the start
 *   overwritten: it gets them after a third cue, with no system call */
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define PAGE 4096ul
#define ALL_RIGHTS (PROT_READ | PROT_WRITE | PROT_EXEC)

#ifdef LIBRARY
#define OWN(name) library_##name
#else
#define OWN(name) program_##name
#endif

void OWN(leaf)(int64_t turns);
void OWN(work)(int64_t nanoseconds);
void OWN(move)(void *leaf, const char *how, bool wants_all);

FRAME void OWN(leaf)(int64_t turns)
{
	for (volatile int64_t i = 0; i < turns; i++)
		continue;
}

FRAME void OWN(work)(int64_t nanoseconds)
{
	for (int64_t end = thread_cpu_time() + nanoseconds; thread_cpu_time() < end;)
		OWN(leaf)(2000000);
}

static void *map(void *start, size_t size, int rights, int flags, int fd)
{
	void *mapped = mmap(start, size, rights, MAP_PRIVATE | flags, fd, 0);
	if (mapped == MAP_FAILED)
		abort();
	return mapped;
}

static void patch(void *leaf)
{
	/* 1: dec %rdi; jnz 1b; ret */
	memcpy(leaf, "\x48\xff\xcf\x75\xfb\xc3", 6);
}

static char *prepared;

static void move_pages(char *start, size_t size, const char *how, char *leaf)
{
	if (prepared) {
		mremap(prepared, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
		return;
	}
	char *copy = memcpy(map(NULL, size, ALL_RIGHTS, MAP_ANONYMOUS, -1), start, size);
	if (!strcmp(how, "swapped") || !strcmp(how, "prepared"))
		patch(copy + (leaf - start));
	if (!strcmp(how, "prepared")) {
		prepared = copy;
	} else if (!strcmp(how, "mremap") || !strcmp(how, "swapped")) {
		mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
	} else if (!strcmp(how, "memfd") || !strcmp(how, "file")) {
		int fd = *how == 'm' ? memfd_create("text", 0) : fileno(tmpfile());
		if (write(fd, copy, size) != (ssize_t)size)
			abort();
		map(start, size, ALL_RIGHTS, MAP_FIXED, fd);
	} else {
		munmap(start, size);
		map(start, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_FIXED, -1);
		mprotect(memcpy(start, copy, size), size, ALL_RIGHTS);
	}
}

void OWN(move)(void *leaf, const char *how, bool wants_all)
{
	Dl_info info;
	struct link_map *loaded;
	dladdr1(leaf, &info, (void **)&loaded, RTLD_DL_LINKMAP);
	const Elf64_Ehdr *header = info.dli_fbase;
	Elf64_Phdr segments[32];
	size_t count = header->e_phnum;
	memcpy(segments, (char *)header + header->e_phoff, count * sizeof(*segments));
	for (const Elf64_Phdr *each = segments; each < segments + count; each++) {
		uintptr_t start = loaded->l_addr + each->p_vaddr;
		uintptr_t end = (start + each->p_memsz + PAGE - 1) & -PAGE;
		if (each->p_type == PT_LOAD && (wants_all || each->p_flags & PF_X))
			move_pages((char *)(start & -PAGE), end - (start & -PAGE), how, leaf);
	}
}

#ifndef LIBRARY

int main(int argc, char **argv)
{
	void *library = dlopen(argv[1], RTLD_NOW);
	bool is_library = !strcmp(argv[2], "library");
	void (*move)(void *, const char *, bool) =
		is_library ? (void *)program_move : dlsym(library, "library_move");
	void (*work)(int64_t) = is_library ? dlsym(library, "library_work") : (void *)program_work;
	void *leaf = is_library ? dlsym(library, "library_leaf") : (void *)program_leaf;

	if (!strcmp(argv[3], "prepared"))
		move(leaf, argv[3], false);
	await_cue("loaded");
	work(20 * MILLISECOND);
	if (!strcmp(argv[3], "closed")) {
		dlclose(library);
		work = program_work;
	} else {
		move(leaf, argv[3], !strcmp(argv[2], "all"));
	}
	if (!strcmp(argv[3], "patched"))
		patch(leaf);
	await_cue("moved");
	work(parse_seconds(argv[4]));
	if (!strcmp(argv[3], "overwritten")) {
		await_cue("worked");
		patch(leaf);
		work(parse_seconds(argv[4]));
	}
	await_cue("done");
	return 0;
}

#endif
