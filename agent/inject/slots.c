/* Lists each object's slots from its relocations and its data, and swaps their values. No code and
 * no symbol is changed, and a thread that reads a slot meanwhile can use either value. */
#include "agent/inject/slots.h"

#include "agent/core/lookup.h"
#include "agent/core/slot_uses.h"
#include "agent/inject/loader.h"
#include "agent/inject/routes.h"
#include "agent/inject/variables.h"
#include "agent/preload/allocators.h"
#include "agent/wrappers/next.h"

#define OBJECT_LIMIT 8192
#define SLOT_LIMIT 65536
#define OBJECT_SLOT_LIMIT 4096

struct slot {
	void **word;
	struct route *route;
	/* What it held before the wrapper: the original, or a stub that would be bound to that. */
	void *old;
	/* The program may see the value, and not only call it. */
	bool is_address;
};

/* In the loader's order, and so are the slots. */
static struct object {
	const void *headers;
	size_t slot_count;
} objects[OBJECT_LIMIT];
static struct slot slots[SLOT_LIMIT];
static size_t object_count, slot_count;
static unsigned long long known_adds, known_subs;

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
	/* Where its slots begin, and how many of them lie in its offset table. */
	size_t first, use_count;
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
static struct slot *add_slot(const struct search *search, void **word, struct route *route)
{
	if (slot_count == SLOT_LIMIT || slot_count - search->first == OBJECT_SLOT_LIMIT) {
		profd_notice(ABI_NOTICE_SLOTS_MISSED);
		return NULL;
	}
	slots[slot_count] = (struct slot){ word, route, route->original, .is_address = true };
	return &slots[slot_count++];
}

static void add_variable(void **word, struct route *route, void *data)
{
	const struct search *search = data;
	for (size_t i = search->first; i < slot_count; i++)
		if (slots[i].word == word)
			return;
	add_slot(search, word, route);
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

/* glibc keeps the addresses that it takes to itself. */
static void search_object(struct search *search)
{
	rebind_visit_references(search->object, add_reference, search);
	if (!lookup_in(search->object, "gnu_get_libc_version")) {
		find_uses(search);
		variables_visit(search->info, add_variable, search);
	}
	for (size_t i = 0; i < search->use_count; i++) {
		used_slots[i]->is_address = uses[i].is_read;
		used_slots[i]->route->is_compared |= uses[i].is_compared;
	}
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

struct update {
	/* How many objects are loaded, how many of the last may be new, and how many were passed.
	 */
	size_t total, fresh, passed;
	/* The old lists' ends, and how much of each was read. */
	size_t old_objects, read_objects, read_slots;
};

static int count_object(struct dl_phdr_info *info, size_t size, void *data)
{
	struct update *update = data;
	if (!update->total++) {
		if (info->dlpi_adds == known_adds && info->dlpi_subs == known_subs)
			return 1;
		update->fresh = info->dlpi_adds - known_adds;
		known_adds = info->dlpi_adds;
		known_subs = info->dlpi_subs;
	}
	return 0;
}

/* Moves the object's slots up over those of objects that are gone. */
static bool keep_object(struct update *update, const void *headers)
{
	while (update->read_objects < update->old_objects) {
		struct object old = objects[update->read_objects++];
		const struct slot *from = &slots[update->read_slots];
		update->read_slots += old.slot_count;
		if (old.headers != headers)
			continue;
		for (size_t i = 0; i < old.slot_count; i++)
			slots[slot_count++] = from[i];
		return true;
	}
	return false;
}

/* The loader appends to its list. A new object may lie where an old one did, so only the count of
 * loads tells which are new. */
static int update_object(struct dl_phdr_info *info, size_t size, void *data)
{
	struct update *update = data;
	if (object_count == OBJECT_LIMIT) {
		profd_notice(ABI_NOTICE_SLOTS_MISSED);
		return 1;
	}
	size_t first = slot_count;
	bool may_be_new = update->total - update->passed++ <= update->fresh;
	if (may_be_new || !keep_object(update, info->dlpi_phdr)) {
		update->old_objects = 0;
		struct search search = { info, lookup_object(info), first, 0 };
		if (!is_left_alone(search.object))
			search_object(&search);
	}
	objects[object_count++] = (struct object){ info->dlpi_phdr, slot_count - first };
	return 0;
}

static void update_lists(void)
{
	struct update update = { .old_objects = object_count };
	if (NEXT(dl_iterate_phdr)(count_object, &update))
		return;
	object_count = slot_count = 0;
	NEXT(dl_iterate_phdr)(update_object, &update);
}

static void settle_slot(struct rebinder *rebinder, struct slot *slot, bool routes)
{
	const struct route *route = slot->route;
	void *present = *slot->word;
	if (routes && slot->is_address && route->is_compared) {
		routes = false;
		profd_notice(ABI_NOTICE_ADDRESS_COMPARED);
	}
	if (!routes && present == route->wrapper) {
		rebind_word(rebinder, slot->word, present, slot->old);
	} else if (routes && (present == route->original || present == slot->old)) {
		slot->old = present;
		rebind_word(rebinder, slot->word, present, route->wrapper);
	}
}

struct settling {
	bool routes;
	const struct object *object;
	struct slot *slot;
};

static int settle_object(struct dl_phdr_info *info, size_t size, void *data)
{
	struct settling *settling = data;
	if (settling->object == objects + object_count)
		return 1;
	struct rebinder rebinder = { .info = info, .asks_kernel = true };
	for (size_t rest = settling->object++->slot_count; rest; rest--)
		settle_slot(&rebinder, settling->slot++, settling->routes);
	if (!rebinder_finish(&rebinder))
		profd_notice(ABI_NOTICE_SLOTS_MISSED);
	return 0;
}

static void settle(bool routes)
{
	update_lists();
	NEXT(dl_iterate_phdr)(settle_object, &(struct settling){ routes, objects, slots });
}

void slots_route(void)
{
	settle(true);
}

void slots_restore(void)
{
	settle(false);
}

void slots_forget(void)
{
	object_count = slot_count = known_adds = known_subs = 0;
}
