/* .NET: the settings for a jitdump from the first instruction, and its names. A process that has
 * started without them is asked through its socket; see collectors/runtime/dotnet_visits.h. */
#include <unistd.h>

#include "collectors/runtime/dotnet_names.h"
#include "daemon/runtimes/runtime.h"

#define VARIABLE "DOTNET_PerfMapEnabled"
#define FORMER_VARIABLE "COMPlus_PerfMapEnabled"
/* The zero tells it from the user's own 2. */
#define JITDUMP_ONLY "02"
/* See dotnet_dump_is_written(). */
#define SINGLE_STUBS "2"

/* `dotnet build` gives a program a launcher of any name, with this file beside it. */
static bool is_launcher(const char *path)
{
	g_autofree char *settings = g_strconcat(path, ".runtimeconfig.json", NULL);
	return access(settings, F_OK) == 0;
}

static const char *find_setting(char **environment)
{
	return g_environ_getenv(environment, FORMER_VARIABLE)
		       ?: g_environ_getenv(environment, VARIABLE);
}

static gboolean prepare(struct launch *launch, char **said, GError **error)
{
	launch->runtime_raises_events = true;
	if (find_setting(launch->environment))
		return TRUE;
	launch->environment = g_environ_setenv(launch->environment, VARIABLE, JITDUMP_ONLY, TRUE);
	launch->environment = g_environ_setenv(launch->environment, "DOTNET_PerfMapStubGranularity",
					       SINGLE_STUBS, FALSE);
	*said = g_strdup("set " VARIABLE "=" JITDUMP_ONLY ", for the names of .NET methods");
	return TRUE;
}

static void tidy(struct jit_code *code)
{
	char *name = dotnet_tidy_name(code->name);
	if (name) {
		g_free(code->name);
		code->name = name;
	}
}

static bool is_dump_ours(const struct invocation *invocation)
{
	return invocation &&
	       g_strcmp0(find_setting(invocation->environment),
			 invocation->is_before_command ? NULL : JITDUMP_ONLY) == 0 &&
	       !invocation_mentions(invocation, VARIABLE, JITDUMP_ONLY, "_PerfMapEnabled");
}

/* The end of the visits then stops a process that is still writing to it. */
static void clean_up(const struct prepared_process *prepared)
{
	if (!is_dump_ours(prepared->invocation))
		return;
	const char *folder =
		g_environ_getenv(prepared->invocation->environment, "DOTNET_PerfMapJitDumpPath");
	g_autofree char *dump = g_strdup_printf("jit-%d.dump", prepared->process->pid);
	runtime_remove_file(prepared, folder ?: "/tmp", dump);
}

const struct runtime dotnet_runtime = {
	.name = "dotnet",
	.programs = (const char *const[]){ "dotnet", NULL },
	.libraries = (const char *const[]){ "libcoreclr.so", "memfd:doublemapper", NULL },
	.is_launcher = is_launcher,
	.dialect = { FRAME_POINTERS_NOT_ALWAYS, tidy },
	.prepare = prepare,
	.clean_up = clean_up,
};
