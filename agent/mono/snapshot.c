/* Mono can walk its heap only at the end of a major collection, when all that is left is live. */
#include "agent/mono/snapshot.h"

#include "agent/mono/names.h"
#include "agent/mono/pile.h"
#include "agent/mono/roots.h"

#define RECENT_CLASS_BITS 12
/* A request that meets a concurrent collection only finishes that one. */
#define MOST_COLLECTIONS 3

static THREAD_LOCAL bool is_due;

/* Mono's GC lock guards it. */
static struct walk {
	bool has_begun;
	uint64_t record_count;
	/* Of MonoClass *: those to name afterwards, some of them more than once. */
	struct pile classes;
	MonoClass *recent_classes[1 << RECENT_CLASS_BITS];
} walk;

static void name_later(MonoClass *class)
{
	MonoClass **recent = &walk.recent_classes[hash_pointer(class, RECENT_CLASS_BITS)];
	if (*recent == class)
		return;
	MonoClass **added = pile_add(&walk.classes, sizeof(MonoClass *));
	if (added)
		*added = *recent = class;
}

static int on_object(MonoObject *object, MonoClass *class, uintptr_t size, uintptr_t count,
		     MonoObject **references, uintptr_t *offsets, void *data)
{
	name_later(class);
	PROFD_RAISE(heap_object, HANDLE(object), HANDLE(class), object_aligned_size(size), count,
		    (const uint64_t *)references);
	walk.record_count++;
	return 0;
}

void snapshot_take(void)
{
	is_due = true;
	for (unsigned i = 0; is_due && i < MOST_COLLECTIONS; i++)
		mono_gc_collect(mono_gc_max_generation());
	if (is_due)
		PROFD_RAISE(event_unavailable, PROFD_ID_heap_object,
			    "this Mono's collector cannot walk its heap.\nRun it with --gc=sgen.");
	is_due = false;
}

bool snapshot_is_due(void)
{
	return is_due;
}

void snapshot_walk(void)
{
	is_due = false;
	walk.has_begun = true;
	PROFD_RAISE(heap_walk_begin);
	mono_gc_walk_heap(0, on_object, NULL);
}

void snapshot_finish(void)
{
	if (!walk.has_begun)
		return;
	for (size_t i = 0; i < walk.classes.count; i++)
		name_class(((MonoClass **)walk.classes.elements)[i]);
	walk.record_count += roots_raise_described();
	PROFD_RAISE(heap_walk_end, walk.record_count);
	pile_clear(&walk.classes);
	walk = (struct walk){ 0 };
}
