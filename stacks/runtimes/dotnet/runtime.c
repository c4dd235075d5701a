/* .NET: how it is recognised, and the names in a perf map or jitdump that the user asked it for.
 * profd asks for neither, since writing them can deadlock .NET 10. See sessions.h. */
#include <unistd.h>

#include "agent/abi/coreclr.h"
#include "stacks/runtimes/dotnet/listing.h"
#include "stacks/runtimes/dotnet/names.h"
#include "stacks/runtimes/dotnet/ready_to_run.h"
#include "stacks/runtimes/dotnet/sessions.h"

/* `dotnet build` gives a program a launcher of any name, with this file beside it. */
static bool is_launcher(const char *path)
{
	g_autofree char *settings = g_strconcat(path, ".runtimeconfig.json", NULL);
	return access(settings, F_OK) == 0;
}

static char *prepare(struct launch *launch)
{
	launch->runtime_raises_events = true;
	return NULL;
}

/* Some runtimes need the last semicolon. */
static void add_profiler(struct launch *launch)
{
	g_autofree char *path = agent_library_path(CORECLR_LIBRARY, "agent", NULL);
	if (!path)
		return;
	g_autofree char *profiler = g_strconcat(path, "=" CORECLR_CLASS_ID ";", NULL);
	launch_prepend(launch, "CORECLR_NOTIFICATION_PROFILERS", profiler, "");
	launch_set(launch, "CORECLR_ENABLE_NOTIFICATION_PROFILERS", "1");
}

static void tidy(struct jit_code *code)
{
	g_auto(jit_name) name = dotnet_name_in_map(code->name);
	/* The hash stays that of the text as it was given. */
	uint32_t hash = code->name_hash;
	jit_name_give(&name, code);
	code->name_hash = hash;
}

const struct runtime dotnet_runtime = {
	.name = "dotnet",
	.programs = (const char *const[]){ "dotnet", NULL },
	.libraries = dotnet_libraries,
	.dialect = { .frame_pointers = FRAME_POINTERS_NOT_ALWAYS,
		     .tidy = tidy,
		     .find_precompiled = ready_to_run_find },
	.client = &dotnet_client,
	.list_code = dotnet_list_code,
	.is_launcher = is_launcher,
	.prepare = prepare,
	.add_profiler = add_profiler,
};
