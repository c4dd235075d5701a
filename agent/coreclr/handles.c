/* A tree of handles under one lock, which is never held during a call into the runtime or agent. */
#include "agent/coreclr/handles.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "agent/coreclr/names.h"

#define RECENT_BITS 10

struct handle {
	enum handle_kind kind;
	clr_id id;
	/* Of a method; else 0. */
	clr_id module;
	/* The value of `era` when it was named. */
	uint32_t named_in;
	struct handle *next_orphan;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
/* Rises when a module goes. The runtime is silent about the arrays and generic instances that go
 * with it, and may give their ids to others, so everything is named anew. */
static uint32_t era = 1;
static _Atomic clr_id recent_classes[1 << RECENT_BITS];

static _Atomic clr_id *recent_entry(clr_id class)
{
	return &recent_classes[class * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
}

static void begin_era(void)
{
	era++;
	for (size_t i = 0; i < 1 << RECENT_BITS; i++)
		atomic_store_explicit(&recent_classes[i], 0, memory_order_relaxed);
}

static int compare(const void *left, const void *right)
{
	const struct handle *a = left, *b = right;
	return a->kind != b->kind ? (int)a->kind - (int)b->kind : (a->id > b->id) - (a->id < b->id);
}

static struct handle *find(enum handle_kind kind, clr_id id)
{
	struct handle **found = tfind(&(struct handle){ .kind = kind, .id = id }, &tree, compare);
	return found ? *found : NULL;
}

/* NULL without memory. */
static struct handle *insert(enum handle_kind kind, clr_id id)
{
	struct handle *handle = malloc(sizeof(*handle));
	if (!handle)
		return NULL;
	*handle = (struct handle){ .kind = kind, .id = id };
	if (tsearch(handle, &tree, compare))
		return handle;
	free(handle);
	return NULL;
}

bool handle_add(enum handle_kind kind, clr_id id)
{
	pthread_mutex_lock(&lock);
	bool is_new = !find(kind, id) && insert(kind, id);
	pthread_mutex_unlock(&lock);
	return is_new;
}

static bool raise_name(enum handle_kind kind, clr_id id, clr_id *module)
{
	struct name name = { 0 };
	if (kind == HANDLE_ASSEMBLY && name_add_assembly(&name, id))
		PROFD_RAISE(assembly_name, id, name.text);
	else if (kind == HANDLE_MODULE && name_add_module(&name, id))
		PROFD_RAISE(image_name, id, name.text);
	else if (kind == HANDLE_CLASS && name_add_class(&name, id))
		PROFD_RAISE(class_name, id, name.text);
	else if (kind == HANDLE_METHOD && name_add_method(&name, id, module))
		PROFD_RAISE(method_name, id, name.text);
	else
		return false;
	return true;
}

/* The name is raised before it is noted, so no thread uses a handle ahead of its name. */
static __attribute__((noinline)) void name_unless_named(enum handle_kind kind, clr_id id)
{
	pthread_mutex_lock(&lock);
	struct handle *handle = find(kind, id);
	clr_id module = handle ? handle->module : 0;
	if (!handle || handle->named_in != era) {
		pthread_mutex_unlock(&lock);
		if (!raise_name(kind, id, &module))
			return;
		pthread_mutex_lock(&lock);
		handle = find(kind, id) ?: insert(kind, id);
	}
	if (handle) {
		handle->module = module;
		handle->named_in = era;
	}
	if (kind == HANDLE_CLASS)
		atomic_store_explicit(recent_entry(id), id, memory_order_release);
	pthread_mutex_unlock(&lock);
}

void handle_name(enum handle_kind kind, clr_id id)
{
	/* Pairs with the release in name_unless_named(): who sees the class is after its name. */
	if (kind != HANDLE_CLASS ||
	    atomic_load_explicit(recent_entry(id), memory_order_acquire) != id)
		name_unless_named(kind, id);
}

static void raise_end(enum handle_kind kind, clr_id id)
{
	static const unsigned ends[] = {
		[HANDLE_ASSEMBLY] = PROFD_ID_assembly_unloaded,
		[HANDLE_MODULE] = PROFD_ID_image_unloaded,
		[HANDLE_CLASS] = PROFD_ID_class_unloaded,
		[HANDLE_METHOD] = PROFD_ID_method_free,
		[HANDLE_THREAD] = PROFD_ID_thread_exited,
	};
	profd_raise_words(ends[kind], &(uint64_t){ id });
}

static void end_handle(void *data)
{
	struct handle *handle = data;
	raise_end(handle->kind, handle->id);
	free(handle);
}

/* twalk() has no room for them, and musl has no twalk_r(). They belong to the lock. */
static clr_id ending_module;
static struct handle *orphans;

static void gather_orphan(const void *node, VISIT visit, int depth)
{
	struct handle *handle = *(struct handle *const *)node;
	if ((visit == postorder || visit == leaf) && handle->module == ending_module) {
		handle->next_orphan = orphans;
		orphans = handle;
	}
}

/* Returns a list of the module's methods, which have left the tree. */
static struct handle *remove_methods_of(clr_id module)
{
	ending_module = module;
	orphans = NULL;
	twalk(tree, gather_orphan);
	for (const struct handle *handle = orphans; handle; handle = handle->next_orphan)
		tdelete(handle, &tree, compare);
	begin_era();
	return orphans;
}

void handle_forget(enum handle_kind kind, clr_id id)
{
	pthread_mutex_lock(&lock);
	struct handle *handle = find(kind, id);
	if (handle)
		tdelete(handle, &tree, compare);
	if (kind == HANDLE_CLASS)
		atomic_store_explicit(recent_entry(id), 0, memory_order_relaxed);
	struct handle *methods = kind == HANDLE_MODULE ? remove_methods_of(id) : NULL;
	pthread_mutex_unlock(&lock);

	free(handle);
	for (struct handle *next; methods; methods = next) {
		next = methods->next_orphan;
		end_handle(methods);
	}
	raise_end(kind, id);
}

void handles_forget_all(void)
{
	tdestroy(tree, end_handle);
	tree = NULL;
	begin_era();
}
