/* Looks for a mapped library in any bytes, which get an ELF file's magic at a page boundary. */
#include <elf.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stacks/target/image/archive.h"
#include "tests/fuzz/fuzzer.h"

#define PAGE 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	size_t lead = fuzz_number(&input, 1);
	lead = MIN(lead, input.size);
	int fd = memfd_create("archive", 0);
	if (pwrite(fd, input.data, input.size, (off_t)(PAGE - lead)) < 0 ||
	    pwrite(fd, ELFMAG, SELFMAG, PAGE) < 0)
		abort();
	uint64_t file_size = (uint64_t)lseek(fd, 0, SEEK_END);

	struct archive_member member = { .offset = PAGE };
	g_free(archive_member_path(fd, "archive", &member));
	if (archive_find_member(fd, PAGE, PAGE, &member)) {
		int copy = archive_copy_member(fd, &member);
		if (member.size > file_size - member.offset || copy < 0)
			abort();
		close(copy);
	}
	close(fd);
	return 0;
}
