/* Keeps a list of each object's slots, and swaps their values. A thread that reads a slot meanwhile
 * can use either value. */
#include "agent/inject/slots.h"

#include "agent/core/slot_uses.h"
#include "agent/inject/object.h"
#include "agent/preload/rebind.h"
#include "agent/preload/start.h"
#include "agent/wrappers/next.h"

#define OBJECT_LIMIT 8192
#define SLOT_LIMIT 65536

/* In the loader's order, and so are the slots. */
static struct object {
	const void *headers;
	size_t slot_count;
} objects[OBJECT_LIMIT];
static struct slot slots[SLOT_LIMIT];
static size_t object_count, slot_count;
static unsigned long long known_adds, known_subs;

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
		slot_count += object_find_slots(info, slots + first, SLOT_LIMIT - first);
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

void slots_tell_of_pointer(void)
{
	malloc_watch_reuse();
	profd_notice(ABI_NOTICE_ADDRESS_TAKEN);
}

/* Leads the direct calls to the wrapper, and leaves the slot for `&free`. */
static void settle_stub(struct rebinder *rebinder, const struct slot *slot, bool routes)
{
	uintptr_t word = (uintptr_t)(routes ? slot->spare : slot->word);
	if (slot_stub_word(slot->stub) == word)
		return;
	if (!rebinder_open(rebinder, slot->spare))
		return;
	/* A thread may have read the stub already, so the spare word stays valid. */
	__atomic_store_n(slot->spare, routes ? slot->route->wrapper : slot->route->original,
			 __ATOMIC_SEQ_CST);
	if (rebinder_open(rebinder, slot->stub))
		slot_stub_aim(slot->stub, word);
}

static void settle_slot(struct rebinder *rebinder, struct slot *slot, bool routes)
{
	if (slot->is_left_out) {
		profd_notice(ABI_NOTICE_FREES_UNROUTED);
		return;
	}
	void *present = *slot->word;
	/* The loader may have bound it to libc's function behind another allocator's, and a
	 * variable may have been given another function. */
	if (!slot->spare && present != slot->route->original && present != slot->route->wrapper &&
	    routes_find_address(present)) {
		slot->route = routes_find_address(present);
		slot->old = slot->route->original;
	}
	const struct route *route = slot->route;
	bool is_kept = slot->is_address;
	if (routes && is_kept && present == route->original)
		slots_tell_of_pointer();
	if (slot->stub)
		settle_stub(rebinder, slot,
			    routes && is_kept &&
				    (present == route->original || present == route->wrapper));
	routes &= !is_kept;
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
