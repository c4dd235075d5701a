/* Goes through an object's relocations and its code. */
#include "agent/inject/object.h"

#include <string.h>

#include "agent/arch/system.h"
#include "agent/core/lookup.h"
#include "agent/core/slot_uses.h"
#include "agent/inject/loader.h"
#include "agent/preload/allocators.h"
#include "agent/wrappers/next.h"

#define OBJECT_SLOT_LIMIT 4096

static bool holds_code(const struct dl_phdr_info *info, const void *start, size_t size)
{
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		uintptr_t offset = (uintptr_t)start - info->dlpi_addr - each->p_vaddr;
		if (each->p_type == PT_LOAD && each->p_flags & PF_X && each->p_flags & PF_R &&
		    offset < each->p_filesz && size <= each->p_filesz - offset)
			return true;
	}
	return false;
}

struct search {
	const struct dl_phdr_info *info;
	const struct link_map *object;
	struct slot *slots;
	size_t count, room, use_count, spare_count;
};

/* The search's slots in the offset table, and what its code does with each. */
static struct slot *used_slots[OBJECT_SLOT_LIMIT];
static struct slot_use uses[OBJECT_SLOT_LIMIT];

/* Where this is in doubt, the slot is left to the loader, and routed once that has bound it. */
static bool would_bind_to(const struct search *search, const struct reference *reference,
			  const struct route *route)
{
	const struct link_map *object = search->object;
	if (!holds_code(search->info, *reference->word, LAZY_STUB_SIZE) ||
	    !slot_is_lazy_stub(*reference->word, reference->index) ||
	    !lookup_accepts_default(object, reference->symbol, route->definer))
		return false;
	return loader_binds_globally(object) ||
	       (lookup_for(object, route->name) ?: route->original) == route->original;
}

/* NULL where there is no room. */
static struct slot *add_slot(struct search *search, void **word, struct route *route)
{
	if (search->count == search->room) {
		profd_notice(ABI_NOTICE_SLOTS_MISSED);
		return NULL;
	}
	search->slots[search->count] =
		(struct slot){ word, route, route->original, .is_address = true };
	return &search->slots[search->count++];
}

/* The loader maps whole pages, so nothing uses the words just behind the object's data, or just
 * before it. Each search gives the same one for @index; NULL if there is none. */
static void **find_spare(const struct dl_phdr_info *info, size_t index)
{
	uintptr_t start = UINTPTR_MAX, end = 0;
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		if (each->p_type != PT_LOAD || !(each->p_flags & PF_W))
			continue;
		start = end ? start : info->dlpi_addr + each->p_vaddr;
		end = info->dlpi_addr + each->p_vaddr + each->p_memsz;
	}
	/* A stub's reach is limited. */
	if (!end || end - (uintptr_t)info->dlpi_phdr > INT32_MAX / 2)
		return NULL;
	size_t behind = -end % system_page_size() / sizeof(void *);
	size_t before = start % system_page_size() / sizeof(void *);
	if (index < behind)
		return (void **)(end + -end % sizeof(void *)) + index;
	return index - behind < before ? (void **)(start & -system_page_size()) + (index - behind)
				       : NULL;
}

static void add_reference(const struct reference *reference, void *data)
{
	struct search *search = data;
	enum abi_reference kind = reference->kind;
	struct route *route = routes_find(reference->name, *reference->word);
	struct slot *slot = route ? add_slot(search, reference->word, route) : NULL;
	if (!slot)
		return;
	slot->is_address = kind != ABI_REFERENCE_CALL;
	if (kind == ABI_REFERENCE_TABLE)
		slot->spare = find_spare(search->info, search->spare_count++);
	void *present = *reference->word;
	if (kind == ABI_REFERENCE_CALL && would_bind_to(search, reference, route) &&
	    present == *reference->word)
		slot->old = present;
	if (kind == ABI_REFERENCE_TABLE &&
	    (present == route->original || present == route->wrapper)) {
		used_slots[search->use_count] = slot;
		uses[search->use_count++] = (struct slot_use){ .word = (uintptr_t)slot->word };
	}
}

/* A slot in the offset table serves both calls and `&malloc`. */
static void find_uses(const struct search *search)
{
	const struct dl_phdr_info *info = search->info;
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++)
		if (each->p_type == PT_LOAD && each->p_flags & PF_X && each->p_flags & PF_R)
			slot_uses_find((const uint8_t *)(info->dlpi_addr + each->p_vaddr),
				       each->p_filesz, uses, search->use_count);
}

/* The agent must see each seccomp filter, or that may kill the program for a call of the agent's.
 */
static bool can_install_filter(const struct route *route)
{
	return strcmp(route->name, "prctl") == 0 || strcmp(route->name, "syscall") == 0;
}

/* Without their frees, all the file's blocks would seem to leak. */
static void leave_out_allocations(const struct search *search)
{
	static const char *const names[] = { "malloc",	       "calloc",	"realloc",
					     "posix_memalign", "aligned_alloc", "memalign" };
	for (struct slot *slot = search->slots; slot < search->slots + search->count; slot++)
		for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
			slot->is_left_out |= strcmp(slot->route->name, names[i]) == 0;
}

/* An allocator's calls of itself are counted already, and it may hold a lock that an event needs.
 * The loader frees its blocks through pointers of its own. */
static bool is_left_alone(const struct link_map *object)
{
	if (!object || lookup_in(object, "profd_start") || object->l_ld == _DYNAMIC ||
	    lookup_in(object, "_rtld_global"))
		return true;
	return object != _r_debug.r_map && !lookup_in(object, "gnu_get_libc_version") &&
	       (is_allocator(object) || lookup_in(object, "malloc") == NEXT_NAMED("malloc"));
}

size_t object_find_slots(const struct dl_phdr_info *info, struct slot *slots, size_t room)
{
	struct search search = { info, lookup_object(info), slots,
				 .room = room < OBJECT_SLOT_LIMIT ? room : OBJECT_SLOT_LIMIT };
	if (is_left_alone(search.object))
		return 0;
	rebind_visit_references(search.object, add_reference, &search);
	/* glibc keeps the addresses that it takes to itself. */
	bool is_glibc = lookup_in(search.object, "gnu_get_libc_version");
	if (!is_glibc)
		find_uses(&search);
	for (size_t i = 0; i < search.use_count; i++) {
		struct slot *slot = used_slots[i];
		/* With no use found, the code reaches it in some other way, as in the large model.
		 */
		slot->is_address = !is_glibc && (uses[i].is_read || !uses[i].calls);
		slot->stub = slot->spare ? uses[i].stub : NULL;
		if (slot->is_address && uses[i].calls > (slot->stub ? 1 : 0) &&
		    strcmp(slot->route->name, "free") == 0)
			leave_out_allocations(&search);
	}
	for (size_t i = 0; i < search.count; i++)
		slots[i].is_address &= !can_install_filter(slots[i].route);
	return search.count;
}
