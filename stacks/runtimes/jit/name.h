/* A method's name and signature, before it has code. */
#pragma once

#include "stacks/runtimes/jit/code.h"

typedef struct jit_name {
	/* "Space.List`1.Add", and "Space.List`1[System.Int32].Add(!0)" or NULL. */
	char *name, *signature;
} jit_name;

/* From an agent's method_name event. With a space before its parameters, a name stays as it is. */
struct jit_name jit_name_from_agent(const char *text);

void jit_name_clear(struct jit_name *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(jit_name, jit_name_clear)

/* Copies both texts to @code, unless there is no name. */
void jit_name_give(const struct jit_name *name, struct jit_code *code);

/* The @open that matches the bracket at @close; or @close itself. */
const char *find_opening(const char *start, const char *close, char open);
