/* JavaScript on V8, in Node.js. */
#include "stacks/runtimes/runtime.h"

#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/v8/build.h"
#include "stacks/runtimes/v8/names.h"
#include "stacks/runtimes/v8/perf_map.h"
#include "stacks/runtimes/v8/step.h"
#include "stacks/target/image/image_source.h"

/* A runtime_file's data. */
struct layouts {
	struct v8_layout walk;
	struct v8_heap_layout heap;
};

static bool detect(struct image *image, struct runtime_file *file)
{
	const struct elf_file *elf = image_file(image);
	uint32_t version = v8_find_version(elf);
	if (!version)
		return false;
	g_autoptr(v8_constants) constants = v8_constants_read(elf);
	struct layouts *layouts = file->data = g_new0(struct layouts, 1);
	struct range builtins = v8_find_builtins(elf);
	file->instance.kind = RUNTIME_V8;
	file->instance.version = (uint16_t)version;
	file->problem = v8_find_layout(constants, version, &layouts->walk)
				?: builtins.size ? NULL
						 : "its builtins cannot be found";
	if (!file->problem)
		file->stepped_code = builtins;
	v8_heap_layout_read(constants, &layouts->heap);
	return true;
}

/* The file has told all of it. */
static enum layout_search find_layout(const struct engine_target *target,
				      struct engine_instance *instance, const char **problem)
{
	const struct layouts *layouts = target->file->data;
	instance->version = target->file->instance.version;
	memcpy(instance->layout, &layouts->walk, sizeof(layouts->walk));
	*problem = target->file->problem;
	return *problem ? LAYOUT_UNKNOWN : LAYOUT_FOUND;
}

static void *names_new(const struct engine_target *target, const struct engine_instance *instance)
{
	struct layouts *layouts = target->file->data;
	return v8_names_new(target, instance, &layouts->heap);
}

static char *spell_version(uint16_t version)
{
	return g_strdup_printf("V8 %u.%u", version / V8_VERSION(1, 0), version % V8_VERSION(1, 0));
}

static const struct engine_reader engine = {
	.find_layout = find_layout,
	.step = v8_step,
	.names_new = names_new,
	.names_free = v8_names_free,
	.name = v8_name,
	.review = v8_review,
};

static const struct managed_reader reader = {
	.kind = RUNTIME_V8,
	.title = "JavaScript",
	.mapping_path = "[javascript]",
	.detect = detect,
	.spell_version = spell_version,
	.engine = &engine,
};

const struct runtime v8_runtime = {
	.name = "node",
	.programs = (const char *const[]){ "node", "nodejs", NULL },
	.libraries = (const char *const[]){ "libnode.so*", NULL },
	.reader = &reader,
	.usual_files = (const char *const[]){ "node", "nodejs", "libnode.so*", NULL },
	.dialect = { .frame_pointers = FRAME_POINTERS_ALWAYS, .tidy = v8_tidy_name },
};
