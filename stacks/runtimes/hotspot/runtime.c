/* Java on HotSpot. */
#include "stacks/runtimes/runtime.h"

#include "stacks/runtimes/hotspot/perf_map.h"

const struct runtime hotspot_runtime = {
	.name = "java",
	.programs = (const char *const[]){ "java", NULL },
	.libraries = (const char *const[]){ "libjvm.so", NULL },
	.dialect = { .frame_pointers = FRAME_POINTERS_NOT_ALWAYS,
		     .tidy = hotspot_tidy_name,
		     .snapshot_command = "jcmd PID Compiler.perfmap" },
	.meet = hotspot_meet,
};
