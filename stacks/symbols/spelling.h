/* Spells C++ from DWARF's entries as a demangler would. gcc gives no linkage name to a function
 * that is local to its file. */
#pragma once

#include "stacks/symbols/scope_index.h"

/* Stands for the type of a lambda, which has no name. */
#define LAMBDA_TYPE "{lambda}"
#define UNNAMED_TYPE "{unnamed type}"

bool is_lambda_body(Dwarf_Die *function);

/* Appends the name of a function or a type, behind those of the scopes around it. */
void spell_name(GString *text, struct scope_index *scopes, Dwarf_Die entry);

/* Appends "(int, char const*) const", unless the unit leaves parameters out. */
void spell_parameters(GString *text, struct scope_index *scopes, Dwarf_Die function);
