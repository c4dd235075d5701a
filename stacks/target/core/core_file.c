/* Checks a core's headers, says what is wrong with any other file, and reads the saved memory. */
#include "stacks/target/core/core_file.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/text/figures.h"
#include "stacks/target/core/core_notes.h"
#include "stacks/target/image/file_view.h"

/* Four times the highest vm.max_map_count that distributions set. */
#define MOST_SEGMENTS (1u << 22)
#define SEGMENTS_IN_A_READ 256

#define GIVE_A_CORE "Give a pid, or a core file from the kernel, `gcore` or `coredumpctl dump`."
#define DUMP_AGAIN "Copy it again, or make another with `ulimit -c unlimited` and room on the disk."

static const struct {
	const char *magic, *kind, *command;
} containers[] = {
	{ "\x28\xb5\x2f\xfd", "compressed with zstd", "zstd -d FILE -o core" },
	{ "\x04\x22\x4d\x18", "compressed with lz4", "lz4 -d FILE core" },
	{ "\3757zXZ", "compressed with xz", "xz -dc FILE > core" },
	{ "\x1f\x8b", "compressed with gzip", "gzip -dc FILE > core" },
	{ "ProblemType: ", "a report of Apport's", "apport-unpack FILE FOLDER" },
};

static gboolean refuse_other_file(const Elf64_Ehdr *start, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(containers); i++)
		if (memcmp(start, containers[i].magic, strlen(containers[i].magic)) == 0)
			return collector_fail(error, "it is %s.\nUnpack it first, with `%s`.",
					      containers[i].kind, containers[i].command);
	return collector_fail(error, "it is not a core file.\n" GIVE_A_CORE);
}

static gboolean check_length(const struct core_file *core, uint64_t offset, uint64_t size,
			     GError **error)
{
	uint64_t length = (uint64_t)core->status.st_size, end;
	if (!g_uint64_checked_add(&end, offset, size))
		return collector_fail(error, "its headers are damaged.\n" DUMP_AGAIN);
	return end <= length ||
	       collector_fail(error, "it is cut off: it has %s bytes of at least %s.\n" DUMP_AGAIN,
			      figure_count(length).text, figure_count(end).text);
}

static gboolean read_header(const struct core_file *core, Elf64_Ehdr *header, GError **error)
{
	if (!S_ISREG(core->status.st_mode))
		return collector_fail(error, "it is not a regular file.\n"
					     "Save the core in one, and give that.");
	if (pread(core->fd, header, sizeof(*header), 0) == 0)
		return collector_fail(error, "it is empty.\n" DUMP_AGAIN);
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return refuse_other_file(header, error);
	if (!check_length(core, 0, sizeof(*header), error))
		return FALSE;
	bool is_swapped = header->e_ident[EI_DATA] != ELFDATA2LSB;
	if ((is_swapped ? GUINT16_SWAP_LE_BE(header->e_type) : header->e_type) != ET_CORE)
		return collector_fail(
			error, "it is a program or a library, not a core file.\n" GIVE_A_CORE);
	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return collector_fail(error, "it is the core of a 32-bit process.\n"
					     "Read it with gdb; profd reads only 64-bit code.");
	if (is_swapped || header->e_machine != ELF_MACHINE)
		return collector_fail(error,
				      "it is the core of a process on another architecture.\n"
				      "Read it on a machine of that kind, or with gdb-multiarch.");
	return TRUE;
}

/* The header has only 16 bits for the count. A larger one is in the first section's header. */
static gboolean count_segments(const struct core_file *core, const Elf64_Ehdr *header,
			       uint32_t *count, GError **error)
{
	Elf64_Shdr first = { .sh_info = header->e_phnum };
	if (header->e_phnum == PN_XNUM) {
		if (!check_length(core, header->e_shoff, sizeof(first), error))
			return FALSE;
		file_read_exactly(core->fd, &first, sizeof(first), header->e_shoff);
	}
	*count = first.sh_info;
	if (*count > MOST_SEGMENTS || header->e_phentsize != sizeof(Elf64_Phdr))
		return collector_fail(error, "its headers are damaged.\n" DUMP_AGAIN);
	return check_length(core, header->e_phoff, *count * sizeof(Elf64_Phdr), error);
}

static void add_segment(struct core_file *core, const Elf64_Phdr *load)
{
	struct core_segment segment = { load->p_vaddr, load->p_vaddr + load->p_memsz,
					load->p_offset, MIN(load->p_filesz, load->p_memsz),
					load->p_flags };
	if (segment.end > segment.start)
		g_array_append_val(core->segments, segment);
}

static gboolean read_segments(struct core_file *core, const Elf64_Ehdr *header, Elf64_Phdr *notes,
			      GError **error)
{
	uint32_t count;
	if (!count_segments(core, header, &count, error))
		return FALSE;
	Elf64_Phdr block[SEGMENTS_IN_A_READ], last = { 0 };
	for (uint32_t i = 0; i < count; i++) {
		const Elf64_Phdr *each = &block[i % SEGMENTS_IN_A_READ];
		if (each == block &&
		    !file_read_exactly(core->fd, block,
				       MIN(count - i, SEGMENTS_IN_A_READ) * sizeof(*block),
				       header->e_phoff + i * sizeof(*block)))
			return collector_fail(error, "its headers cannot be read.\n" DUMP_AGAIN);
		if (each->p_type == PT_LOAD)
			add_segment(core, each);
		else if (each->p_type == PT_NOTE && !notes->p_type)
			*notes = *each;
		if (each->p_filesz && each->p_offset >= last.p_offset)
			last = *each;
	}
	return check_length(core, last.p_offset, last.p_filesz, error);
}

const struct core_segment *core_file_segment(const struct core_file *core, uint64_t address)
{
	for (guint low = 0, high = core->segments->len; low < high;) {
		guint middle = (low + high) / 2;
		const struct core_segment *segment =
			&g_array_index(core->segments, struct core_segment, middle);
		if (address < segment->start)
			high = middle;
		else if (address >= segment->end)
			low = middle + 1;
		else
			return segment;
	}
	return NULL;
}

static size_t read_memory(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	const struct core_file *core = (struct core_file *)memory;
	size_t done = 0;
	for (const struct core_segment *segment;
	     done < size && (segment = core_file_segment(core, address + done));) {
		uint64_t into = address + done - segment->start;
		size_t piece = into < segment->saved ? MIN(size - done, segment->saved - into) : 0;
		if (!piece ||
		    !file_read_exactly(core->fd, (char *)to + done, piece, segment->offset + into))
			break;
		done += piece;
	}
	return done;
}

/* For both kinds of range, which begin with their start. */
static int compare_starts(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

static int compare_tids(const void *left, const void *right)
{
	pid_t a = ((const struct core_thread *)left)->tid;
	pid_t b = ((const struct core_thread *)right)->tid;
	return (a > b) - (a < b);
}

static gboolean read_core(struct core_file *core, GError **error)
{
	Elf64_Ehdr header = { 0 };
	Elf64_Phdr notes = { 0 };
	fstat(core->fd, &core->status);
	if (!read_header(core, &header, error) || !read_segments(core, &header, &notes, error))
		return FALSE;
	/* The kernel writes one section at most, for the count of segments. */
	core->is_from_gdb = header.e_shoff && header.e_shnum != 1;
	if (!core_notes_read(core, notes.p_offset, notes.p_filesz) || !core->threads->len)
		return collector_fail(error, "its notes are damaged, or tell of no Linux process.\n"
					     "Give a core that Linux or gcore has written.");
	qsort(&g_array_index(core->threads, struct core_thread, 1), core->threads->len - 1,
	      sizeof(struct core_thread), compare_tids);
	g_array_sort(core->segments, compare_starts);
	g_array_sort(core->mappings, compare_starts);
	return TRUE;
}

struct core_file *core_file_open(int fd, const char *name, GError **error)
{
	g_autoptr(core_file) core = g_new(struct core_file, 1);
	*core = (struct core_file){
		.memory.read = read_memory,
		.fd = fd,
		.segments = g_array_new(FALSE, FALSE, sizeof(struct core_segment)),
		.mappings = g_array_new(FALSE, FALSE, sizeof(struct core_mapping)),
		.threads = g_array_new(FALSE, FALSE, sizeof(struct core_thread)),
	};
	if (read_core(core, error))
		return g_steal_pointer(&core);
	g_prefix_error(error, "cannot read %s: ", name);
	return NULL;
}

void core_file_free(struct core_file *core)
{
	close(core->fd);
	g_array_unref(core->segments);
	g_array_unref(core->mappings);
	g_array_unref(core->threads);
	g_free(core->file_list);
	g_free(core);
}

guint core_file_find_mapping(const struct core_file *core, uint64_t address)
{
	guint low = 0;
	for (guint high = core->mappings->len; high - low > 1;) {
		guint middle = (low + high) / 2;
		if (g_array_index(core->mappings, struct core_mapping, middle).start <= address)
			low = middle;
		else
			high = middle;
	}
	return low;
}
