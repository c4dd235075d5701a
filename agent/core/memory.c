/* Makes and maps the agent's memfd. */
#include "agent/core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/abi/schema.h"
#include "agent/core/footprint.h"
#include "agent/core/record.h"

#define FEWEST_UNITS 8
#define HEAD_SIZE ((offsetof(struct abi_control, reserved) + ABI_PAGE_SIZE - 1) & -ABI_PAGE_SIZE)
/* Each view is eight times as long as the one before. */
#define VIEW_SHIFT 3

uint8_t profd_listeners[ABI_PAGE_SIZE] __attribute__((aligned(ABI_PAGE_SIZE)));

static struct memory own;

_Static_assert(sizeof(abi_schema) <= sizeof(agent.control->schema), "the schema is too long");

static uint64_t part_offset(unsigned part)
{
	if (part >= PART_FIRST_AREA)
		return abi_area_offset(agent.unit_count, part - PART_FIRST_AREA);
	return part == PART_STATE ? offsetof(struct abi_control, state)
				  : offsetof(struct abi_control, contexts);
}

static size_t view_size(unsigned part, unsigned step)
{
	size_t first = part >= PART_FIRST_AREA ? FIRST_AREA_VIEW : FIRST_TABLE_VIEW;
	size_t size = first << step * VIEW_SHIFT, whole = part_offset(part + 1) - part_offset(part);
	return size < whole ? size : whole;
}

static unsigned view_count(const struct memory *memory, unsigned part)
{
	unsigned count = 0;
	while (count < VIEW_LIMIT && memory->views[part][count])
		count++;
	return count;
}

struct view memory_view(const struct memory *memory, unsigned part)
{
	memory = memory ?: &own;
	unsigned count = view_count(memory, part);
	if (!count)
		return (struct view){ 0 };
	return (struct view){ memory->views[part][count - 1], view_size(part, count - 1) };
}

static void *map(int fd, uint64_t offset, size_t size)
{
	void *start = system_address(
		system_call(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset));
	/* A core dump would fill every hole. */
	if (start)
		system_call(SYS_madvise, start, size, MADV_DONTDUMP);
	return start;
}

/* Given an old size of 0, mremap() maps the same file again from that page on. */
static uint8_t *map_without_descriptor(unsigned part, size_t size)
{
	unsigned from = part;
	while (!own.views[from][0])
		from--;
	size_t lead = part_offset(part) - part_offset(from);
	if (!footprint_may_grow(lead + size))
		return NULL;
	uint8_t *start = system_address(
		system_call(SYS_mremap, own.views[from][0], 0, lead + size, MREMAP_MAYMOVE));
	if (start && lead)
		system_call(SYS_munmap, start, lead);
	return start ? start + lead : NULL;
}

bool memory_grow(unsigned part, int fd)
{
	unsigned step = view_count(&own, part);
	if (step == VIEW_LIMIT || (step && view_size(part, step) == view_size(part, step - 1)))
		return false;
	const struct abi_control *control = own.control;
	size_t size = view_size(part, step);
	uint8_t *start =
		fd >= 0 ? map(fd, part_offset(part), size) : map_without_descriptor(part, size);
	/* Another thread may have been first, or a signal handler may have forked. */
	if (footprint_add(start, size) &&
	    (control != own.control ||
	     !atomic_compare_exchange_strong(&own.views[part][step], &(uint8_t *){ NULL }, start)))
		profd_footprint_unmap(start, size);
	return start;
}

uint8_t *memory_reach(unsigned part, size_t size)
{
	while (memory_view(NULL, part).size < size)
		if (!memory_grow(part, -1))
			return NULL;
	return memory_view(NULL, part).start;
}

/* Growing a file past RLIMIT_FSIZE would raise SIGXFSZ. */
static uint32_t affordable_units(struct rlimit limit)
{
	for (uint32_t units = ABI_UNIT_LIMIT; units >= FEWEST_UNITS; units /= 2)
		if (abi_area_offset(units, ABI_LISTENER_COUNT) <= limit.rlim_cur)
			return units;
	return 0;
}

static int open_memfd(void)
{
	struct rlimit limit = { 0 };
	if (system_call(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) != 0)
		return -EPERM;
	uint32_t units = affordable_units(limit);
	/* A child keeps its parent's sizes, so that it can let go of its parent's areas. */
	if (!units || units < agent.unit_count)
		return -EFBIG;
	agent.unit_count = agent.unit_count ?: units;
	int fd =
		(int)system_call(SYS_memfd_create, ABI_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || (system_call(SYS_ftruncate, fd, part_offset(PART_COUNT)) == 0 &&
		       system_call(SYS_fcntl, fd, F_ADD_SEALS,
				   F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
		       memory_lock(fd, ABI_OWNER_LOCK)))
		return fd;
	system_call(SYS_close, fd);
	return -EPERM;
}

static void describe(struct abi_control *control)
{
	control->header.version = ABI_VERSION;
	control->header.machine = ABI_MACHINE;
	control->header.pid = system_call(SYS_getpid);
	control->header.clock = agent.clock;
	control->header.started = agent_stamp();
	control->header.unit_count = agent.unit_count;
	control->header.schema_size = sizeof(abi_schema) - 1;
	memcpy(control->schema, abi_schema, sizeof(abi_schema));
	for (unsigned event = 0; event < shape_count; event++)
		if (shape_is_kept(&shapes[event]))
			atomic_init(&control->listeners_of[event], ABI_KEPT_BIT);
}

static void let_go(void *start, size_t size, bool in_use)
{
	if (start && in_use)
		system_call(SYS_mmap, start, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
	else if (start)
		profd_footprint_unmap(start, size);
}

static void let_views_go(struct memory *memory, bool in_use)
{
	for (unsigned part = 0; part < PART_COUNT; part++)
		for (unsigned step = 0; step < VIEW_LIMIT; step++)
			let_go(memory->views[part][step], view_size(part, step), in_use);
}

void memory_leave_parent(struct memory *parent, bool in_use)
{
	/* Calls read the control without marking their thread, so it always counts as in use, until
	 * the next fork. */
	static struct abi_control *grandparents;
	let_go(grandparents, HEAD_SIZE, false);
	grandparents = in_use ? NULL : parent->control;
	let_go(parent->control, HEAD_SIZE, true);
	let_views_go(parent, in_use);
}

/* All that a first recording needs, so that it asks no system call of a sandboxed program. */
static bool map_first_views(int fd)
{
	own.control = footprint_add(map(fd, 0, HEAD_SIZE), HEAD_SIZE);
	return own.control && memory_grow(PART_CONTEXTS, fd) && memory_grow(PART_STATE, fd) &&
	       memory_grow(PART_FIRST_AREA, fd) &&
	       system_address(system_call(SYS_mmap, profd_listeners, sizeof(profd_listeners),
					  PROT_READ, MAP_SHARED | MAP_FIXED, fd,
					  offsetof(struct abi_control, listeners_of)));
}

int memory_create(struct memory *parent)
{
	int fd = open_memfd();
	if (fd < 0)
		return fd;
	memcpy(parent, &own, sizeof(own));
	memset(&own, 0, sizeof(own));
	if (!map_first_views(fd)) {
		let_views_go(&own, false);
		let_go(own.control, HEAD_SIZE, false);
		memcpy(&own, parent, sizeof(own));
		system_call(SYS_close, fd);
		return -ENOMEM;
	}
	describe(own.control);
	agent.control = own.control;
	return fd;
}

void memory_publish(void)
{
	/* Pairs with the reader's first look at the header. */
	atomic_store_explicit(&agent.control->header.magic, ABI_MAGIC, memory_order_release);
}

bool memory_lock(int fd, unsigned byte)
{
	struct flock lock = {
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
	};
	return system_call(SYS_fcntl, fd, F_OFD_SETLK, &lock) == 0;
}
