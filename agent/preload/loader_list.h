/* Walks the loader's list where the program itself would not. glibc leaves that list locked for
 * ever in a child that was forked meanwhile, so fork() waits for these walks, and they for it. */
#pragma once

#include <link.h>
#include <stdbool.h>

typedef int object_visitor(struct dl_phdr_info *info, size_t size, void *data);

void loader_list_start(void);

/* As dl_iterate_phdr(). */
int loader_list_walk(object_visitor *visit, void *data);

/* For longer work, within which a walk does not wait. The first fails while a fork is under way;
 * the second keeps only later forks off. */
bool loader_list_try_enter(void);
void loader_list_force_enter(void);
void loader_list_leave(void);
