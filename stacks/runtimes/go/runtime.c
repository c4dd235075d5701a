/* Go: its code lies in files, so only its stacks differ from a native program's. */
#include "stacks/runtimes/runtime.h"
#include "stacks/runtimes/go/unwinder.h"

const struct runtime go_runtime = { .name = "go", .unwinder_of = go_unwinder_of };
