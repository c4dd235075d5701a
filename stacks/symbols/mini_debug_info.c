/* Inflates the section's xz stream into a file in memory. */
#include "stacks/symbols/mini_debug_info.h"

#include <lzma.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/descriptor.h"
#include "stacks/target/image/copy_budget.h"
#include "stacks/target/image/safe_open.h"

#define MAX_INFLATED_SIZE (256 << 20)
/* Symbols shrink to about a tenth. A small file is mostly padding, and shrinks more. */
#define MAX_RATIO 64
#define ALWAYS_ALLOWED_SIZE (4 << 20)
/* `xz -9` needs 65 MiB. */
#define MAX_DECODER_SIZE (80 << 20)
#define RESERVED_DESCRIPTORS 64
#define PROBLEM_OF_CONTENTS                                                                   \
	"its MiniDebugInfo is damaged or too large, so only exported functions have names.\n" \
	"Install its debug file."
#define PROBLEM_OF_RESOURCES                                                                \
	"its MiniDebugInfo could not be unpacked, so only exported functions have names.\n" \
	"Raise `ulimit -n`, or free some memory."

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(lzma_stream, lzma_end)

/* A write beyond `ulimit -f` would raise SIGXFSZ. */
static uint64_t allowed_size(size_t packed_size)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	getrlimit(RLIMIT_FSIZE, &limit);
	uint64_t size = CLAMP(packed_size * MAX_RATIO, ALWAYS_ALLOWED_SIZE, MAX_INFLATED_SIZE);
	return MIN(size, limit.rlim_cur);
}

/* NULL, or the problem. */
static const char *inflate_into(int fd, const struct file_view *packed, uid_t owner)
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
		if (stream.total_out > allowed)
			return PROBLEM_OF_CONTENTS;
		if (!copy_budget_take(owner, size))
			return "the service has no room for its MiniDebugInfo, so only exported "
			       "functions have names.\nRaise memory-per-recording in profd.conf.";
		if (write(fd, block, size) != (ssize_t)size)
			return PROBLEM_OF_RESOURCES;
	}
	return outcome == LZMA_STREAM_END ? NULL : PROBLEM_OF_CONTENTS;
}

struct elf_file *mini_debug_info_open(const struct elf_file *file, const char **problem)
{
	g_auto(file_view) packed = { 0 };
	if (!elf_file_view_section(file, elf_file_section(file, ".gnu_debugdata"), &packed))
		return NULL;
	int fd = memfd_create("profd-symbols", MFD_CLOEXEC);
	*problem = fd >= 0 && may_keep_descriptor(fd, RESERVED_DESCRIPTORS)
			   ? inflate_into(fd, &packed, file->status.st_uid)
			   : PROBLEM_OF_RESOURCES;
	if (*problem) {
		descriptor_close(&fd);
		return NULL;
	}
	struct elf_file *mini = elf_file_new(fd, NULL);
	*problem = mini ? NULL : PROBLEM_OF_CONTENTS;
	return mini;
}
