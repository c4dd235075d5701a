/* Follows which kernel modules are loaded. A kernel frame is named once, by its address, so its
 * name may be wrong if one module has taken the place of another. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct kernel_modules kernel_modules;

/* @folder is like /sys/module, and must outlive the result. */
struct kernel_modules *kernel_modules_new(const char *folder);
void kernel_modules_free(struct kernel_modules *modules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kernel_modules, kernel_modules_free)

/* Reads the folder again. True where a module has come or gone since the last time. */
bool kernel_modules_update(struct kernel_modules *modules);

/* Whether a module has gone and one has come, and the one called @name is among those. */
bool kernel_modules_may_share_addresses(const struct kernel_modules *modules, const char *name);
