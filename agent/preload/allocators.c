/* Programs ask the loader whether mallocx() and its kin exist, so this library cannot define them.
 * It puts its wrappers into the allocator's own symbols instead, and into the references that the
 * loader has already bound. */
#include "agent/preload/allocators.h"

#include <string.h>

#include "agent/core/lookup.h"
#include "agent/core/text.h"
#include "agent/preload/loader_list.h"
#include "agent/preload/sampler.h"

/* Every entry point takes at most six integers, so one signature passes them all on. */
typedef uintptr_t word;
typedef word entry_point(word a, word b, word c, word d, word e, word f);

struct entry {
	const char *name;
	entry_point *wrapper, **real;
};

/* Where it overflows, the call fails, which a size of 0 would hide. */
static word product(word count, word size)
{
	word bytes;
	return __builtin_mul_overflow(count, size, &bytes) ? UINTPTR_MAX : bytes;
}

static word stored_at(word address)
{
	return address ? *(word *)address : 0;
}

static word text_size(word text)
{
	return strlen((char *)text) + 1;
}

#define CHANGES(name, block, is_gone, made, size)                                                 \
	static entry_point *real_##name;                                                          \
	static word wrap_##name(word a, word b, word c, word d, word e, word f)                   \
	{                                                                                         \
		gate_pass();                                                                      \
		word old = (block);                                                               \
		enum resize resize = old ? sampler_before_resize((void *)old) : RESIZE_UNSAMPLED; \
		uint64_t mark = sampler_mark();                                                   \
		word result = real_##name(a, b, c, d, e, f);                                      \
		sampler_after_resize(resize, old, is_gone);                                       \
		word fresh = (made);                                                              \
		if (fresh)                                                                        \
			sampler_count((void *)fresh, size, mark);                                 \
		return result;                                                                    \
	}
#define MAKES(name, size) CHANGES(name, 0, false, result, size)
#define STORES(name, size) CHANGES(name, 0, false, (int)result ? 0 : stored_at(a), size)
#define RESIZES(name, block, size) CHANGES(name, block, result || !(size), result, size)
#define FREES(name)                                                             \
	static entry_point *real_##name;                                        \
	static word wrap_##name(word a, word b, word c, word d, word e, word f) \
	{                                                                       \
		gate_pass();                                                    \
		if (sampler_may_hold((void *)a))                                \
			sampler_release((void *)a);                             \
		return real_##name(a, b, c, d, e, f);                           \
	}

#include "agent/preload/entry_points.h"

/* libc's own, behind another allocator. */
MAKES(malloc, a)
MAKES(calloc, (a * b))
MAKES(memalign, b)
MAKES(aligned_alloc, b)
STORES(posix_memalign, c)
RESIZES(realloc, a, b)
FREES(free)

typedef bool block_visitor(word heap, word area, word block, size_t size, void *data);
static bool (*visit_heap)(word heap, bool visits_blocks, block_visitor *visit, void *data);
static entry_point *real_mi_heap_destroy;

/* An aligned allocation lies within its block, at the first multiple of its alignment. */
static bool release_block(word heap, word area, word block, size_t size, void *unused)
{
	for (word at = block; at && at - block < size; at += at & -at)
		if (sampler_may_hold((void *)at))
			sampler_release((void *)at);
	return true;
}

/* It frees all of a heap's blocks at once. */
static word wrap_mi_heap_destroy(word a, word b, word c, word d, word e, word f)
{
	if (a && visit_heap && PROFD_ENABLED(native_free))
		visit_heap(a, true, release_block, NULL);
	return real_mi_heap_destroy(a, b, c, d, e, f);
}

static entry_point *real_mallctl;

/* jemalloc does not tell which blocks an arena held. */
static word wrap_mallctl(word a, word b, word c, word d, word e, word f)
{
	const char *rest = a ? text_after((char *)a, "arena.") : NULL;
	if (rest) {
		text_take_number(&rest, 10);
		if (strcmp(rest, ".reset") == 0 || strcmp(rest, ".destroy") == 0)
			profd_notice(ABI_NOTICE_ARENA_RESET);
	}
	return real_mallctl(a, b, c, d, e, f);
}

/* jemalloc's numbers for "arena", one arena, and what to do with it. */
#define ARENA_PATH_LENGTH 3

static int (*name_to_path)(const char *name, size_t *path, size_t *length);
static entry_point *real_mallctlbymib;

static bool is_path_of(const size_t *path, const char *name)
{
	size_t known[ARENA_PATH_LENGTH], length = ARENA_PATH_LENGTH;
	return name_to_path(name, known, &length) == 0 && path[0] == known[0] &&
	       path[2] == known[2];
}

static word wrap_mallctlbymib(word a, word b, word c, word d, word e, word f)
{
	word result = real_mallctlbymib(a, b, c, d, e, f);
	if (!(int)result && b == ARENA_PATH_LENGTH && !c && !e && name_to_path &&
	    PROFD_ENABLED(native_allocation) &&
	    (is_path_of((size_t *)a, "arena.0.reset") ||
	     is_path_of((size_t *)a, "arena.0.destroy")))
		profd_notice(ABI_NOTICE_ARENA_RESET);
	return result;
}

#undef CHANGES
#undef FREES
#define ENTRY(name)                              \
	{                                        \
#name, wrap_##name, &real_##name \
	}
#define CHANGES(name, ...) ENTRY(name),
#define FREES(name) ENTRY(name),

static const struct entry entries[] = {
#include "agent/preload/entry_points.h"
	ENTRY(mi_heap_destroy),
	ENTRY(mallctl),
	ENTRY(mallctlbymib),
	{ 0 },
};

static const struct entry libc_entries[] = {
	ENTRY(malloc),	       ENTRY(calloc),  ENTRY(memalign), ENTRY(aligned_alloc),
	ENTRY(posix_memalign), ENTRY(realloc), ENTRY(free),	{ 0 },
};

/* The allocators' entry points lie between these. */
static uintptr_t lowest = UINTPTR_MAX, highest;
static bool is_libc_hidden;

/* Other libraries use names such as mi_malloc and cfree too. */
bool is_allocator(const struct link_map *object)
{
	return lookup_in(object, "mallctl") || lookup_in(object, "tc_version") ||
	       lookup_in(object, "mi_version");
}

static void find_entry_points(const struct link_map *allocator)
{
	for (const struct entry *entry = entries; entry->name; entry++) {
		void *real = lookup_in(allocator, entry->name);
		if (!real || lookup_definer(entry->name) != allocator)
			continue;
		*entry->real = real;
		lowest = (uintptr_t)real < lowest ? (uintptr_t)real : lowest;
		highest = (uintptr_t)real > highest ? (uintptr_t)real : highest;
	}
	if (!visit_heap)
		visit_heap = lookup_in(allocator, "mi_heap_visit_blocks");
	if (!name_to_path)
		name_to_path = lookup_in(allocator, "mallctlnametomib");
	is_libc_hidden |= lookup_in(allocator, "malloc") == NEXT_NAMED("malloc");
}

static const struct entry *find_entry(const char *name)
{
	for (const struct entry *entry = entries; entry->name; entry++)
		if (*entry->real && strcmp(entry->name, name) == 0)
			return entry;
	return NULL;
}

static void *choose_wrapper(const char *name, void *present, void *unused)
{
	bool is_near = lowest <= (uintptr_t)present && (uintptr_t)present <= highest;
	const struct entry *entry = is_near ? find_entry(name) : NULL;
	return entry && present == *entry->real ? (void *)entry->wrapper : present;
}

/* An allocator's calls of itself are counted already, so even lazy binding must not lead here. */
static void *choose_real(const char *name, void *present, void *data)
{
	const struct link_map *object = data;
	/* A stub lies with the object's code, below its dynamic section. */
	bool is_stub = object->l_addr <= (uintptr_t)present && present < (void *)object->l_ld &&
		       present != lookup_in(object, name);
	const struct entry *entry = is_stub ? find_entry(name) : NULL;
	return entry ? (void *)*entry->real : present;
}

static int rebind_object(struct dl_phdr_info *info, size_t size, void *has_failed)
{
	const struct link_map *object = lookup_object(info);
	if (!object || object->l_ld == _DYNAMIC)
		return 0;
	struct rebinder rebinder = { .info = info, .object = object };
	bool is_library = object != _r_debug.r_map;
	bool has_entry_points = is_library && is_allocator(object);
	bool is_behind_wrappers = has_entry_points || (is_library && lookup_in(object, "malloc") ==
									     NEXT_NAMED("malloc"));
	rebind_references(&rebinder, is_behind_wrappers ? choose_real : choose_wrapper,
			  (void *)object);
	for (const struct entry *entry = entries; has_entry_points && entry->name; entry++)
		if (*entry->real)
			rebind_definition(&rebinder, entry->name, *entry->real, entry->wrapper);
	*(bool *)has_failed |= !rebinder_finish(&rebinder);
	return 0;
}

void allocators_start(void)
{
	/* The program calls an allocator of its own directly. */
	for (const struct link_map *object = _r_debug.r_map->l_next; object;
	     object = object->l_next)
		if (is_allocator(object))
			find_entry_points(object);
	bool has_failed = false;
	if (highest)
		loader_list_walk(rebind_object, &has_failed);
	if (has_failed)
		profd_notice(ABI_NOTICE_CALLS_UNSEEN);
}

void allocators_list(const struct link_map *end, entry_point_visitor *visit)
{
	for (const struct link_map *object = _r_debug.r_map->l_next; object != end;
	     object = object->l_next)
		if (is_allocator(object))
			find_entry_points(object);
	for (const struct entry *entry = entries; entry->name; entry++)
		if (*entry->real)
			visit(entry->name, lookup_definer(entry->name), entry->wrapper);
	const struct link_map *libc = lookup_definer("gnu_get_libc_version");
	for (const struct entry *entry = libc_entries; is_libc_hidden && entry->name; entry++) {
		*entry->real = lookup_in(libc, entry->name);
		visit(entry->name, libc, entry->wrapper);
	}
}

void allocators_on_load(const struct dl_phdr_info *info)
{
	const struct link_map *object = lookup_object(info);
	if (object && is_allocator(object))
		profd_notice(ABI_NOTICE_LATE_ALLOCATOR);
}

void allocators_wrap_hidden_libc(struct rebinder *rebinder)
{
	if (!is_libc_hidden || real_free || !lookup_in(rebinder->object, "gnu_get_libc_version"))
		return;
	for (const struct entry *entry = libc_entries; entry->name; entry++) {
		*entry->real = lookup_in(rebinder->object, entry->name);
		rebind_definition(rebinder, entry->name, *entry->real, entry->wrapper);
	}
}
