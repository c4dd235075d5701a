/* Go: its code lies in files, so only its stacks and its goroutines differ from a native program's.
 */
#include "stacks/runtimes/runtime.h"
#include "stacks/runtimes/go/goroutines.h"
#include "stacks/runtimes/go/unwinder.h"

const struct runtime go_runtime = { .name = "go",
				    .unwinder_of = go_unwinder_of,
				    .tasks = &goroutine_reader };
