/* A call's return address tells whether an allocator made it. That costs malloc() nothing, and
 * holds for an allocator's start and its background threads too. */
#include "agent/preload/allocator_code.h"

#include "agent/core/lookup.h"
#include "agent/preload/allocators.h"
#include "agent/preload/loader_list.h"
#include "agent/wrappers/next.h"

#define MOST_SEGMENTS 16

static struct segment {
	uintptr_t start, size;
	/* Its blocks are managed objects, which a recording may or may not ask for. */
	bool is_managed;
} segments[MOST_SEGMENTS];
static _Atomic size_t segment_count;

static bool has_counted_blocks(const struct link_map *object)
{
	/* An executable's own malloc() is out of reach. Where C++'s new leads there, the readers
	 * leave out the ranges that hold its blocks. */
	if (object == _r_debug.r_map)
		return false;
	/* libc's own calls pass no wrapper. A return address there, or in this library, is that of
	 * a callback of the program's that has ended in a tail call. */
	if (object == lookup_own_object() || lookup_in(object, "gnu_get_libc_version"))
		return false;
	return lookup_in(object, "malloc") || is_allocator(object);
}

static void add_code(const struct dl_phdr_info *info, bool is_managed)
{
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		if (each->p_type != PT_LOAD || !(each->p_flags & PF_X) ||
		    segment_count == MOST_SEGMENTS)
			continue;
		segments[segment_count] = (struct segment){ info->dlpi_addr + each->p_vaddr,
							    each->p_memsz, is_managed };
		segment_count++;
	}
}

static int add_object(struct dl_phdr_info *info, size_t size, void *first_late)
{
	const struct link_map *object = lookup_object(info);
	if (object && object == first_late)
		return 1;
	if (object && has_counted_blocks(object))
		add_code(info, false);
	return 0;
}

void allocator_code_find(const struct link_map *first_late)
{
	if (!next_is_sanitized)
		loader_list_walk(add_object, (void *)first_late);
}

/* Neither Mono nor .NET can be unloaded. */
void allocator_code_on_load(const struct dl_phdr_info *info)
{
	const struct link_map *object = lookup_object(info);
	if (object &&
	    (lookup_in(object, "mono_gc_collect") || lookup_in(object, "coreclr_initialize")))
		add_code(info, true);
}

bool allocator_code_holds(const void *address)
{
	for (size_t i = 0; i < segment_count; i++)
		if ((uintptr_t)address - segments[i].start < segments[i].size)
			return !segments[i].is_managed || PROFD_ENABLED(gc_allocation_sample);
	return false;
}
