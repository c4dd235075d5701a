/* archived SECONDS ARCHIVE OFFSET...: maps the libraries that lie at these offsets in the archive,
 * as Android's linker does, and computes in each in turn. It waits for a cue before and after the
 * mapping. With -DNAME=name, this file is such a library; it needs no relocation. */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#ifdef NAME

/* Keeps the code some pages away from the ELF header. */
const char padding[5 * 4096] = { 1 };

FRAME static void NAME(int64_t turns)
{
	for (volatile int64_t i = 0; i < turns; i++)
		continue;
}

void entry(int64_t turns);

FRAME void entry(int64_t turns)
{
	NAME(turns);
}

#else

typedef void entry_point(int64_t turns);

static entry_point *load(int fd, off_t offset)
{
	const Elf64_Ehdr *header = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, offset);
	const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);
	char *base = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (const Elf64_Phdr *each = segments; each < segments + header->e_phnum; each++) {
		size_t lead = each->p_vaddr % 4096;
		int rights = PROT_READ | (each->p_flags & PF_X ? PROT_EXEC : 0);
		if (each->p_type == PT_LOAD &&
		    mmap(base + each->p_vaddr - lead, lead + each->p_filesz, rights,
			 MAP_PRIVATE | MAP_FIXED, fd,
			 offset + (off_t)(each->p_offset - lead)) == MAP_FAILED)
			abort();
	}
	return (entry_point *)(base + header->e_entry);
}

int main(int argc, char **argv)
{
	entry_point *entries[8];
	await_cue("started");
	int fd = open(argv[2], O_RDONLY), count = argc - 3;
	for (int i = 0; i < count; i++)
		entries[i] = load(fd, strtol(argv[3 + i], NULL, 10));
	await_cue("mapped");
	for (int64_t end = thread_cpu_time() + parse_seconds(argv[1]); thread_cpu_time() < end;)
		for (int i = 0; i < count; i++)
			entries[i](2000000);
	await_cue("done");
	return 0;
}

#endif
