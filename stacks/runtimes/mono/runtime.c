/* Mono: has it load profd's module with the recording's options; knows its precompiled files. */
#include "stacks/runtimes/runtime.h"
#include "stacks/target/image/image_source.h"

#define VARIABLE "MONO_ENV_OPTIONS"
#define MODULE "libmono-profiler-profd.so"

static void add_globs(GString *options, const char *name, char **globs)
{
	for (; globs && *globs; globs++)
		g_string_append_printf(options, ",%s=%s", name, *globs);
}

/* Last, so that the program's own libraries are found as before. */
static void add_library_folder(struct launch *launch, const char *library)
{
	g_autofree char *folder = g_path_get_dirname(library);
	const char *present = g_environ_getenv(launch->environment, "LD_LIBRARY_PATH");
	g_autofree char *joined =
		present && *present ? g_strjoin(":", present, folder, NULL) : g_strdup(folder);
	launch_set(launch, "LD_LIBRARY_PATH", joined);
}

/* The module itself turns on whatever has a listener at its start. */
static char *prepare(struct launch *launch)
{
	g_autofree char *module = agent_library_path(MODULE, "agent/mono", NULL);
	if (!module)
		return g_strdup("this profd has no " MODULE ", so Mono's methods have no names and "
				"raise no events.\nBuild it with Mono's headers installed");
	launch->runtime_raises_events = true;
	add_library_folder(launch, module);
	g_autoptr(GString) options = g_string_new("--profile=profd:lines");
	add_globs(options, "calls", launch->call_globs);
	add_globs(options, "coverage", launch->coverage_globs);
	/* Precompiled code counts nothing, nor does what the interpreter inlines. */
	if (launch->call_globs || launch->coverage_globs)
		g_string_append(options, " -O=-aot");
	if (launch->wants_call_events &&
	    g_strv_contains((const char *const *)launch->words, "--interpreter"))
		g_string_append(options, " --interp=-inline");
	launch_prepend(launch, VARIABLE, options->str, " ");
	return g_strdup_printf("added %s to " VARIABLE, options->str);
}

/* The CFI of a file that Mono has compiled ahead of time puts each epilogue behind the prologue. */
static const struct runtime_unwinder *unwinder_of(struct image *image)
{
	static const struct runtime_unwinder precompiled = { .doubts_cfi = true };
	static const char only_symbol[] = "mono_aot_file_info";
	const struct elf_file *file = image_file(image);
	const Elf64_Shdr *section = file ? elf_file_section(file, ".dynstr") : NULL;
	char names[256];
	if (!section || section->sh_size > sizeof(names) ||
	    !elf_file_read(file, (struct file_address){ section->sh_addr }, names,
			   section->sh_size))
		return NULL;
	return memmem(names, section->sh_size, only_symbol, sizeof(only_symbol)) ? &precompiled
										 : NULL;
}

static void meet(struct jit_process *jit)
{
	/* A fork on its way to an exec needs no hint. */
	if (!address_space_find_path(&jit->process->space, MODULE) && !jit->process->is_forked &&
	    !jit->process->finder && !jit_process_has_source(jit))
		notes_add(jit->store->notes,
			  "the managed methods of pid %d have no names: it has not loaded "
			  "profd's module.\nStart it with `mono --profile=profd`, or under `profd "
			  "record --runtime mono`.",
			  jit->process->pid);
}

const struct runtime mono_runtime = {
	.name = "mono",
	.programs =
		(const char *const[]){ "mono", "mono-sgen", "mono-boehm", "mono-service", "mcs",
				       "csharp", "xbuild", "xsp4", "nunit-console", "*.exe", NULL },
	.libraries = (const char *const[]){ "libmonosgen-2.0.so*", "libmono-2.0.so*", NULL },
	.unwinder_of = unwinder_of,
	.dialect = { .frame_pointers = FRAME_POINTERS_NOT_ALWAYS },
	.prepare = prepare,
	.meet = meet,
};
