/* Judges a file by its times, its inode's generation and, on overlayfs, the target's memory. */
#include "stacks/target/image/file_contents.h"

#include <errno.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

#include "arch/machine.h"
#include "base/clock.h"
#include "stacks/target/memory.h"
#include "stacks/target/procfs.h"

#define PIECE_SIZE ((size_t)64 << 10)
/* File times and process start times move in ticks of at most this. */
#define LONGEST_TICK (10 * MILLISECOND)

/* A stamp in the future comes from another machine's clock, and proves nothing. */
static bool is_after(struct timespec stamp, uint64_t time, clockid_t clock)
{
	int64_t age = (int64_t)(clock_read(CLOCK_REALTIME) - (uint64_t)stamp.tv_sec * SECOND -
				(uint64_t)stamp.tv_nsec);
	return age >= 0 && age < (int64_t)(clock_read(clock) - time);
}

static bool is_after_mapping(struct timespec stamp, const struct mapped_file *mapped)
{
	return mapped->time && is_after(stamp, mapped->time, CLOCK_MONOTONIC);
}

enum likeness file_contents_compare(const struct elf_file *file, uint64_t offset,
				    struct target_memory *memory, uint64_t address, uint64_t size,
				    unsigned breakpoints)
{
	g_autofree uint8_t *running = g_malloc(2 * PIECE_SIZE);
	uint8_t *stored = running + PIECE_SIZE;
	for (uint64_t done = 0; done < size; done += PIECE_SIZE) {
		size_t piece = MIN(size - done, PIECE_SIZE);
		errno = 0;
		if (!memory || !target_memory_read(memory, address + done, running, piece))
			return UNREADABLE;
		if (!file_read_exactly(file->fd, stored, piece, offset + done))
			return DIFFERENT;
		for (size_t i = memcmp(running, stored, piece) ? 0 : piece; i < piece; i++)
			if (running[i] != stored[i] &&
			    (running[i] != breakpoint_byte(i) || !breakpoints--))
				return DIFFERENT;
	}
	return SAME;
}

static bool is_in_memory(const struct elf_file *file, const Elf64_Phdr *segment, uint64_t bias,
			 const struct file_holder *holder)
{
	return file_contents_compare(file, segment->p_offset, holder->memory,
				     bias + segment->p_vaddr, segment->p_filesz, 0) == SAME;
}

/* By the notes where those hold a build id; else by all the code. */
static bool is_loaded_for(const struct elf_file *file, const Elf64_Phdr *code,
			  const struct mapped_file *mapped, const struct file_holder *holder)
{
	uint64_t bias = elf_segment_load_address(code, mapped->start, holder->file_offset);
	bool has_notes = false;
	for (size_t i = 0; file->build_id.size && i < file->segment_count; i++) {
		const Elf64_Phdr *notes = &file->segments[i];
		if (notes->p_type != PT_NOTE)
			continue;
		if (!is_in_memory(file, notes, bias, holder))
			return false;
		has_notes = true;
	}
	return has_notes || is_in_memory(file, code, bias, holder);
}

static bool is_loaded(const struct elf_file *file, const struct mapped_file *mapped,
		      const struct file_holder *holder)
{
	unsigned tries = 0;
	for (size_t i = 0; i < file->segment_count && tries < MOST_SEGMENTS_IN_A_MAPPING; i++) {
		const Elf64_Phdr *code = &file->segments[i];
		if (!elf_segment_is_code(code) ||
		    !elf_segment_is_mapped(code, holder->file_offset, mapped_file_size(mapped)))
			continue;
		if (is_loaded_for(file, code, mapped, holder))
			return true;
		tries++;
	}
	return false;
}

bool file_contents_are_in_memory(const struct elf_file *file, const struct mapped_file *mapped,
				 const struct file_holder *holder)
{
	return mapped->time && !is_after_mapping(file->status.st_ctim, mapped) &&
	       is_loaded(file, mapped, holder);
}

/* A write copies a lower file up under the same inode number, and its mappings stay below. */
static bool may_be_copied_up(const struct elf_file *file, const struct mapped_file *mapped,
			     const struct file_holder *holder)
{
	if (mapped->time)
		return is_after_mapping(file->status.st_ctim, mapped);
	uint64_t start = procfs_program_start(holder->tid);
	return start && is_after(file->status.st_ctim, start + LONGEST_TICK, CLOCK_BOOTTIME);
}

/* Others may pass the request to a server, or answer with another number than perf's. */
static bool is_other_generation(int fd, const struct statfs *system, uint32_t generation)
{
	uint64_t present = 0;
	return generation &&
	       (system->f_type == EXT4_SUPER_MAGIC || system->f_type == XFS_SUPER_MAGIC ||
		system->f_type == BTRFS_SUPER_MAGIC) &&
	       ioctl(fd, FS_IOC_GETVERSION, &present) == 0 && (uint32_t)present != generation;
}

enum file_contents file_contents_check(const struct elf_file *file,
				       const struct mapped_file *mapped,
				       const struct file_holder *holder)
{
	const struct stat *status = &file->status;
	if (mapped->time &&
	    !is_after(status->st_ctim, mapped->time - LONGEST_TICK, CLOCK_MONOTONIC))
		return CONTENTS_AS_MAPPED;

	struct statfs system = { 0 };
	fstatfs(file->fd, &system);
	/* Deleting moves only the ctime. */
	if ((is_after_mapping(status->st_ctim, mapped) &&
	     is_after_mapping(status->st_mtim, mapped)) ||
	    is_other_generation(file->fd, &system, mapped->generation) ||
	    (system.f_type == OVERLAYFS_SUPER_MAGIC && may_be_copied_up(file, mapped, holder) &&
	     !is_loaded(file, mapped, holder)))
		return CONTENTS_REPLACED;

	/* A mapping follows each write to its file, so only one after the sample misleads. The
	 * writer may have put an old mtime back, as `cp -p` does. A stamp is that of the last tick,
	 * so one just before the sample may be of a write after it. */
	bool has_changed =
		holder->time && status->st_nlink &&
		is_after(status->st_ctim, holder->time - clock_file_step(), CLOCK_MONOTONIC);
	return has_changed ? CONTENTS_CHANGED_LATER : CONTENTS_AS_MAPPED;
}
