/* Java on HotSpot. */
#include "stacks/runtimes/runtime.h"

#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/hotspot/find_layout.h"
#include "stacks/runtimes/hotspot/names.h"
#include "stacks/runtimes/hotspot/perf_map.h"
#include "stacks/runtimes/hotspot/step.h"
#include "stacks/runtimes/hotspot/tables.h"
#include "stacks/target/image/elf_symbols.h"
#include "stacks/target/image/image_source.h"

static bool detect(struct image *image, struct runtime_file *file)
{
	Elf64_Sym symbol;
	if (!elf_file_find_export(image_file(image), HOTSPOT_FIELDS_SYMBOL, &symbol))
		return false;
	file->instance.kind = RUNTIME_HOTSPOT;
	file->instance.anchor = symbol.st_value;
	return true;
}

static char *spell_version(uint16_t version)
{
	return g_strdup_printf("Java %u", version);
}

static const struct engine_reader engine = {
	.find_layout = hotspot_find_layout,
	.step = hotspot_step,
	.names_new = hotspot_names_new,
	.names_free = hotspot_names_free,
	.name = hotspot_name,
	.review = hotspot_review,
};

static const struct managed_reader reader = {
	.kind = RUNTIME_HOTSPOT,
	.title = "Java",
	.mapping_path = "[java]",
	.detect = detect,
	.spell_version = spell_version,
	.engine = &engine,
};

const struct runtime hotspot_runtime = {
	.name = "java",
	.programs = (const char *const[]){ "java", "javac", "jshell", "mvn", "mvnw", "gradle",
					   "gradlew", NULL },
	.libraries = (const char *const[]){ "libjvm.so", NULL },
	.reader = &reader,
	.usual_files = (const char *const[]){ "libjvm.so", NULL },
	.dialect = { .frame_pointers = FRAME_POINTERS_NOT_ALWAYS,
		     .tidy = hotspot_tidy_name,
		     .snapshot_command = "jcmd PID Compiler.perfmap" },
	.meet = hotspot_meet,
};
