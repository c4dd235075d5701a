/* Finds the copies of routed functions' addresses that a program has put into its variables. */
#pragma once

#include "agent/inject/routes.h"

typedef void variable_visitor(void **word, struct route *route, void *data);

/* Visits each word of the object's data that holds a route's original or wrapper. Hold the loader's
 * locks. */
void variables_visit(const struct dl_phdr_info *info, variable_visitor *visit, void *data);
