/* Names and signatures for the functions of C++ that have no linkage name in DWARF. */
#pragma once

#include "stacks/symbols/name_pool.h"
#include "stacks/symbols/scope_index.h"

/* Belongs to the pool's thread. */
struct local_functions;

struct local_functions *local_functions_new(struct name_pool *pool);
void local_functions_free(struct local_functions *functions);

/* The qualified name of any function that has a name. It lies in the pool. */
const char *local_functions_name(struct local_functions *functions, Dwarf_Die *function);

/* In the pool, or NULL. Those that read alike, as lambdas do, are numbered in the source's order.
 */
const char *local_functions_signature(struct local_functions *functions, Dwarf_Die *declaration);

/* The entry that says where @function is declared: itself, or for a lambda its type. */
Dwarf_Die local_functions_locate(struct local_functions *functions, Dwarf_Die function);
