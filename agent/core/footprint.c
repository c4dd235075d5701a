/* Lists the agent's mappings, and locks the program's memory around them. */
#include "agent/core/footprint.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/arch/system.h"
#include "agent/core/agent.h"
#include "agent/core/sandbox.h"
#include "agent/core/text.h"

/* Further ranges, which only hundreds of threads need, pass for the program's. */
#define RANGE_LIMIT 256
#define LARGEST_SHARE_OF_LIMIT 16
#define MAPS_PATH "/proc/thread-self/maps"

static struct range {
	_Atomic uintptr_t start, end;
} ranges[RANGE_LIMIT];

static _Atomic bool locks_future;
static _Atomic rlim_t address_limit;

void *footprint_add(void *start, size_t size)
{
	for (struct range *range = ranges; start && range < ranges + RANGE_LIMIT; range++) {
		if (range->start || !atomic_compare_exchange_strong(
					    &range->start, &(uintptr_t){ 0 }, (uintptr_t)start))
			continue;
		range->end =
			((uintptr_t)start + size + system_page_size() - 1) & -system_page_size();
		break;
	}
	return start;
}

void profd_footprint_add_image(const Elf64_Ehdr *header)
{
	const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);
	size_t size = 0;
	for (const Elf64_Phdr *each = segments; each < segments + header->e_phnum; each++)
		if (each->p_type == PT_LOAD)
			size = each->p_vaddr + each->p_memsz;
	footprint_add((void *)header, size);
}

void profd_footprint_unmap(void *start, size_t size)
{
	for (struct range *range = ranges; range < ranges + RANGE_LIMIT; range++) {
		if (range->start == (uintptr_t)start) {
			range->end = 0;
			range->start = 0;
			break;
		}
	}
	system_call(SYS_munmap, start, size);
}

static void *map_private(size_t size)
{
	return system_address(system_call(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1));
}

void *profd_footprint_allocate(size_t size)
{
	if (!locks_future)
		return footprint_add(map_private(size), size);
	/* A new mapping would be locked and filled. One that grows keeps its own flags. */
	void *seed = map_private(ABI_PAGE_SIZE), *memory = NULL;
	if (seed && system_call(SYS_munlock, seed, ABI_PAGE_SIZE) == 0)
		memory = system_address(
			system_call(SYS_mremap, seed, ABI_PAGE_SIZE, size, MREMAP_MAYMOVE));
	if (seed && !memory)
		system_call(SYS_munmap, seed, ABI_PAGE_SIZE);
	return footprint_add(memory, size);
}

void profd_footprint_read_limit(void)
{
	struct rlimit limit = { 0 };
	if (system_call(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit) == 0)
		address_limit = limit.rlim_cur;
}

bool footprint_may_grow(size_t size)
{
	return size <= address_limit / LARGEST_SHARE_OF_LIMIT;
}

/* Cuts the mappings that procfs lists into the agent's parts and the program's. */
struct sweep {
	void (*take)(struct sweep *sweep, uintptr_t start, size_t size, bool is_ours);
	size_t programs_size;
	int flags;
};

static void sweep_line(void *data, const char *line)
{
	struct sweep *sweep = data;
	uintptr_t at = text_take_number(&line, 16);
	line++;
	uintptr_t end = text_take_number(&line, 16);
	/* What is listed in the kernel's half is no mapping. */
	while (at < end && at <= INTPTR_MAX) {
		uintptr_t next = end;
		bool is_ours = false;
		for (const struct range *range = ranges; range < ranges + RANGE_LIMIT; range++) {
			uintptr_t start = range->start, edge = start > at ? start : range->end;
			is_ours |= start <= at && at < edge;
			if (edge > at && edge < next)
				next = edge;
		}
		sweep->take(sweep, at, next - at, is_ours);
		at = next;
	}
}

static void measure_part(struct sweep *sweep, uintptr_t start, size_t size, bool is_ours)
{
	sweep->programs_size += is_ours ? 0 : size;
}

/* Like mlockall(), it passes over what cannot be filled. */
static void lock_part(struct sweep *sweep, uintptr_t start, size_t size, bool is_ours)
{
	if (is_ours)
		system_call(SYS_munlock, start, size);
	else if (sweep->flags & MCL_ONFAULT)
		system_call(SYS_mlock2, start, size, MLOCK_ONFAULT);
	else
		system_call(SYS_mlock, start, size);
}

static long lock_all(int flags)
{
	return system_enter_kernel(SYS_mlockall, (const long[6]){ flags });
}

/* The kernel holds all of the address space against the limit, the agent's too. */
static long lock_around_agent(int flags, size_t programs_size)
{
	struct rlimit limit = { 0 };
	system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
	long result = lock_all(flags | MCL_ONFAULT);
	if (result < 0 && (result != -ENOMEM || programs_size > limit.rlim_cur))
		return result;
	if (flags & MCL_FUTURE)
		lock_all(flags & ~MCL_CURRENT);
	system_read_lines(MAPS_PATH, sweep_line, &(struct sweep){ lock_part, .flags = flags });
	return 0;
}

long profd_lock_all(int flags)
{
	struct sweep sweep = { .take = measure_part };
	bool goes_around = flags & MCL_CURRENT && sandbox_allows(SYS_mlockall, NULL) &&
			   sandbox_allows(flags & MCL_ONFAULT ? SYS_mlock2 : SYS_mlock, NULL) &&
			   system_read_lines(MAPS_PATH, sweep_line, &sweep) && sweep.programs_size;
	long result = goes_around ? lock_around_agent(flags, sweep.programs_size) : lock_all(flags);
	if (result == 0)
		locks_future = flags & MCL_FUTURE;
	return result;
}
