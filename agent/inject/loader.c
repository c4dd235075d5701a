/* Finds the loader's two locks and an object's scope by their behaviour and their shape. */
#include "agent/inject/loader.h"

#include <pthread.h>
#include <string.h>

#include "agent/core/lookup.h"
#include "agent/core/thread.h"
#include "agent/preload/locks.h"

/* The pointer to its scope lies within this many words of glibc's own link_map. */
#define SCOPE_SEARCH_WORDS 140
/* From l_scope_mem, past l_scope_max, to l_scope, which at first points back there. */
#define SCOPE_ROOM 4

/* dl_load_lock, which dlopen() and dlclose() hold, and behind it dl_load_write_lock, which
 * dl_iterate_phdr() holds. Both are recursive. */
static pthread_mutex_t *load_lock, *list_lock;
static _Atomic int holds;
static THREAD_LOCAL int own_holds;
static size_t scope_index;
static const struct link_map *last_initial;

struct region {
	char *start;
	size_t size;
};

static void take_size(const ElfW(Sym) * symbol, void *region)
{
	((struct region *)region)->size = symbol->st_size;
}

static bool is_own(const pthread_mutex_t *lock)
{
	return lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP && lock->__data.__lock &&
	       lock->__data.__count && lock->__data.__owner == (int)profd_thread_id();
}

/* A constructor runs under the first lock, and this callback under the second. */
static int find_locks(struct dl_phdr_info *info, size_t size, void *data)
{
	const struct region *state = data;
	for (size_t at = 0; !load_lock && at + 2 * sizeof(pthread_mutex_t) <= state->size;
	     at += sizeof(void *)) {
		pthread_mutex_t *pair = (pthread_mutex_t *)(state->start + at);
		if (is_own(pair) && is_own(pair + 1)) {
			load_lock = pair;
			list_lock = pair + 1;
		}
	}
	return 1;
}

static void find_scope(const struct link_map *object)
{
	const uintptr_t *words = (const uintptr_t *)object;
	for (size_t i = SCOPE_ROOM + 1; !scope_index && i < SCOPE_SEARCH_WORDS; i++)
		if (words[i] == (uintptr_t)&words[i - 1 - SCOPE_ROOM] && words[i - 1] == SCOPE_ROOM)
			scope_index = i;
}

static const char *file_name_of(const char *path)
{
	const char *name = path;
	for (; *path; path++)
		name = *path == '/' ? path + 1 : name;
	return name;
}

static bool is_needed_by_earlier(const struct link_map *object)
{
	const char *name = file_name_of(object->l_name);
	for (const struct link_map *user = object->l_prev; user; user = user->l_prev) {
		const char *strings = lookup_table(user, DT_STRTAB);
		for (const ElfW(Dyn) *entry = user->l_ld; entry && entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == DT_NEEDED &&
			    strcmp(file_name_of(strings + entry->d_un.d_val), name) == 0)
				return true;
	}
	return false;
}

bool loader_learn(void)
{
	const struct link_map *loader = lookup_definer("_rtld_global"), *own = lookup_own_object();
	/* The loader lists itself among the first objects. Any behind it are needed by others. */
	for (last_initial = loader ?: _r_debug.r_map;
	     last_initial->l_next && is_needed_by_earlier(last_initial->l_next);)
		last_initial = last_initial->l_next;
	if (!loader || !own)
		return false;
	struct region state = { .start = lookup_in(loader, "_rtld_global") };
	lookup_versions(loader, "_rtld_global", take_size, &state);
	NEXT(dl_iterate_phdr)(find_locks, &state);
	find_scope(own);
	return load_lock && is_own(load_lock) && !is_own(list_lock);
}

const struct link_map *loader_first_late_object(void)
{
	return last_initial->l_next;
}

static const void *first_scope_of(const struct link_map *object)
{
	return *((const void *const *const *)object)[scope_index];
}

bool loader_binds_globally(const struct link_map *object)
{
	return scope_index && first_scope_of(object) == first_scope_of(_r_debug.r_map);
}

/* Whoever stands in front of glibc is passed over, as the loader does. */
static int call_glibc(const char *name, pthread_mutex_t *lock)
{
	return ((int (*)(pthread_mutex_t *))locks_find_in_glibc(name))(lock);
}

void loader_lock(void)
{
	own_holds++;
	holds++;
	call_glibc("pthread_mutex_lock", load_lock);
	call_glibc("pthread_mutex_lock", list_lock);
}

bool loader_is_idle(void)
{
	return !__atomic_load_n(&load_lock->__data.__lock, __ATOMIC_RELAXED) &&
	       !__atomic_load_n(&list_lock->__data.__lock, __ATOMIC_RELAXED);
}

bool loader_is_held_by_caller(void)
{
	return is_own(load_lock) || is_own(list_lock);
}

bool loader_try_lock(void)
{
	if (!loader_is_idle() || call_glibc("pthread_mutex_trylock", load_lock) != 0)
		return false;
	own_holds++;
	holds++;
	if (call_glibc("pthread_mutex_trylock", list_lock) == 0)
		return true;
	holds--;
	own_holds--;
	call_glibc("pthread_mutex_unlock", load_lock);
	return false;
}

void loader_unlock(void)
{
	call_glibc("pthread_mutex_unlock", list_lock);
	holds--;
	own_holds--;
	call_glibc("pthread_mutex_unlock", load_lock);
}

/* fork() releases only the first by itself. */
bool loader_follow_fork(void)
{
	if (atomic_exchange(&holds, own_holds) == own_holds)
		return false;
	*list_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	return true;
}
