/* Finds symbols in the loaded objects. Unlike dlsym(), it never allocates, takes no lock and leaves
 * dlerror() alone, so it may run inside the allocator, the loader or a sanitizer's start. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* The library that holds this code; NULL if dlmopen() has put it in a list of its own. */
const struct link_map *lookup_own_object(void);

/* The default version of @name in @object, failing that any other; or NULL. */
void *lookup_in(const struct link_map *object, const char *name);

/* The first object in the loader's list that defines @name, or NULL. */
const struct link_map *lookup_definer(const char *name);

typedef void symbol_visitor(const ElfW(Sym) * symbol, void *data);

/* Visits each version of @name that @object defines. */
void lookup_versions(const struct link_map *object, const char *name, symbol_visitor *visit,
		     void *data);

/* Whether the loader would bind @object's symbol number @index to what lookup_in() finds in
 * @definer, going by their versions. */
bool lookup_accepts_default(const struct link_map *object, size_t index,
			    const struct link_map *definer);

/* The object that dl_iterate_phdr() describes; NULL if it is in another list than the program. */
const struct link_map *lookup_object(const struct dl_phdr_info *info);

/* What the entry @tag of the dynamic section points to, or NULL. */
const void *lookup_table(const struct link_map *object, ElfW(Sxword) tag);

/* The first definition behind this library, passing over profd's others; or NULL. Where libc lies
 * ahead, its own. Call it only while no other thread can unload an object. */
void *lookup_next(const char *name);

/* The definition that @object finds in itself or in what it needs. Hold the loader's list. */
void *lookup_for(const struct link_map *object, const char *name);

/* Makes the loader pass over this library's definitions whose names begin with @prefix.
 * The library needs the old kind of hash table, which counts its symbols, on pages without code. */
void lookup_withdraw(const char *prefix);

/* Whether the program has a sanitizer that intercepts libc. The same care applies. */
bool lookup_finds_sanitizer(void);
