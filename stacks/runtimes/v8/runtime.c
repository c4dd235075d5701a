/* JavaScript on V8, in Node.js. */
#include "stacks/runtimes/runtime.h"

#include "stacks/runtimes/v8/perf_map.h"

const struct runtime v8_runtime = {
	.name = "node",
	.programs = (const char *const[]){ "node", "nodejs", NULL },
	.libraries = (const char *const[]){ "libnode.so*", NULL },
	.dialect = { .frame_pointers = FRAME_POINTERS_ALWAYS, .tidy = v8_tidy_name },
};
