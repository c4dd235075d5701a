/* Inflates the section's xz stream into a file in memory. */
#include "daemon/symbols/mini_debug_info.h"

#include <lzma.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collectors/image/copy_budget.h"
#include "collectors/image/safe_open.h"

#define MAX_INFLATED_SIZE (256 << 20)
/* Symbols shrink to about a tenth. A small file is mostly padding, and shrinks more. */
#define MAX_RATIO 64
#define ALWAYS_ALLOWED_SIZE (4 << 20)
/* `xz -9` needs 65 MiB. */
#define MAX_DECODER_SIZE (80 << 20)
#define RESERVED_DESCRIPTORS 64

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(lzma_stream, lzma_end)

/* A write beyond `ulimit -f` would raise SIGXFSZ. */
static uint64_t allowed_size(size_t packed_size)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	getrlimit(RLIMIT_FSIZE, &limit);
	uint64_t size = CLAMP(packed_size * MAX_RATIO, ALWAYS_ALLOWED_SIZE, MAX_INFLATED_SIZE);
	return MIN(size, limit.rlim_cur);
}

static bool inflate_into(int fd, const struct file_view *packed)
{
	g_auto(lzma_stream) stream = { .next_in = packed->bytes, .avail_in = packed->size };
	uint64_t allowed = allowed_size(packed->size);
	lzma_ret outcome = lzma_stream_decoder(&stream, MAX_DECODER_SIZE, 0);
	while (outcome == LZMA_OK) {
		uint8_t block[64 << 10];
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		outcome = lzma_code(&stream, LZMA_FINISH);
		size_t size = sizeof(block) - stream.avail_out;
		if (stream.total_out > allowed || !copy_budget_take(size) ||
		    write(fd, block, size) != (ssize_t)size)
			return false;
	}
	return outcome == LZMA_STREAM_END;
}

struct elf_file *mini_debug_info_open(const struct elf_file *file)
{
	g_auto(file_view) packed = { 0 };
	if (!elf_file_view_section(file, elf_file_section(file, ".gnu_debugdata"), &packed))
		return NULL;
	int fd = memfd_create("profd-symbols", MFD_CLOEXEC);
	if (fd < 0)
		return NULL;
	if (may_keep_descriptor(fd, RESERVED_DESCRIPTORS) && inflate_into(fd, &packed))
		return elf_file_new(fd, NULL);
	close(fd);
	return NULL;
}
