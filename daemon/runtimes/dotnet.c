/* .NET: how it is recognised, and the names in a perf map or jitdump that the user asked it for.
 * profd asks for neither, since writing them can deadlock .NET 10. See dotnet/sessions.h. */
#include <unistd.h>

#include "daemon/runtimes/runtime.h"
#include "stacks/runtimes/dotnet/names.h"

/* `dotnet build` gives a program a launcher of any name, with this file beside it. */
static bool is_launcher(const char *path)
{
	g_autofree char *settings = g_strconcat(path, ".runtimeconfig.json", NULL);
	return access(settings, F_OK) == 0;
}

static gboolean prepare(struct launch *launch, char **said, GError **error)
{
	launch->runtime_raises_events = true;
	return TRUE;
}

static void tidy(struct jit_code *code)
{
	g_auto(dotnet_name) name = dotnet_name_in_map(code->name);
	/* The hash stays that of the text as it was given. */
	uint32_t hash = code->name_hash;
	dotnet_name_give(&name, code);
	code->name_hash = hash;
}

const struct runtime dotnet_runtime = {
	.name = "dotnet",
	.programs = (const char *const[]){ "dotnet", NULL },
	.libraries = (const char *const[]){ "libcoreclr.so", "memfd:doublemapper", NULL },
	.is_launcher = is_launcher,
	.dialect = { .frame_pointers = FRAME_POINTERS_NOT_ALWAYS,
		     .tidy = tidy,
		     .has_assemblies = true },
	.prepare = prepare,
};
