/* Bounds D's demangler through its allocator: a program may replace libiberty's xmalloc(). */
#include "stacks/symbols/allocating_demanglers.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ALLOCATED_SIZE (1 << 20)

struct budget {
	size_t left;
	jmp_buf escape;
};

/* The allocator gets no argument to find it by. */
static _Thread_local struct budget *current_budget;

void *xrealloc(void *block, size_t size)
{
	if (current_budget && size > current_budget->left)
		longjmp(current_budget->escape, 1);
	if (current_budget)
		current_budget->left -= size;
	void *moved = realloc(block, MAX(size, 1));
	if (!moved)
		g_error("failed to allocate %zu bytes", size);
	return moved;
}

void *xmalloc(size_t size)
{
	return xrealloc(NULL, size);
}

char *d_demangle(const char *symbol, bool *was_stopped)
{
	struct budget budget = { .left = MAX_ALLOCATED_SIZE };
	if (setjmp(budget.escape)) {
		current_budget = NULL;
		*was_stopped = true;
		return NULL;
	}
	current_budget = &budget;
	char *text = dlang_demangle(symbol, DMGL_DLANG);
	current_budget = NULL;
	*was_stopped = false;
	return text;
}

char *gnat_demangle(const char *symbol)
{
	/* The library leaves room for one stream attribute, but would spell out any number. */
	if (strchr(symbol, 'S') != strrchr(symbol, 'S'))
		return NULL;
	g_autofree char *text = ada_demangle(symbol, DMGL_GNAT);
	/* It puts what it does not understand in angle brackets. */
	return *text == '<' ? NULL : g_steal_pointer(&text);
}
