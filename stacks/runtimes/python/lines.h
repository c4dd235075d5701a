/* CPython's three forms of line table. */
#pragma once

#include "stacks/runtimes/managed/reader.h"

line_decoder python_decode_lines;
