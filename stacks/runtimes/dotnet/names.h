/* The names and signatures of .NET's methods, spelt alike whichever source they come from. */
#pragma once

#include "stacks/runtimes/jit/code.h"

typedef struct dotnet_name {
	/* "Space.List`1.Add", and "Space.List`1[System.Int32].Add(!0)" or NULL. */
	char *name, *signature;
} dotnet_name;

/* From the three texts of the runtime's events. */
struct dotnet_name dotnet_name_of(const char *type, const char *method, const char *signature);

/* From a perf map or a jitdump. Both texts are NULL for what is not a method. */
struct dotnet_name dotnet_name_in_map(const char *line);

/* From a method_name event. A name of Mono's stays as it is. */
struct dotnet_name dotnet_name_from_agent(const char *text);

void dotnet_name_clear(struct dotnet_name *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dotnet_name, dotnet_name_clear)

/* Copies both texts to @code, unless there is no name. */
void dotnet_name_give(const struct dotnet_name *name, struct jit_code *code);
