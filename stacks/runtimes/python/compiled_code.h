/* The architecture's rules for the code that CPython makes: the JIT's, and trampolines for perf. */
#pragma once

#include "stacks/runtimes/managed/reader.h"

/* The function through which 3.15 calls the JIT's code. */
#define PYTHON_JIT_ENTRY "_PyJIT_Entry"

own_code_proposer python_propose_rule;
