/* Finds the binaries and sources that a recording names: on this machine, or through debuginfod. */
#pragma once

#include "analysis/annotation/code_finder.h"

/* Copies both lists, either of which may be NULL. It opens and loads nothing until it is asked. */
struct code_finder *local_finder_new(char **symbol_folders, char **source_folders);
