/* Reads any bytes as a core, and builds each thread's stack. */
#include <fcntl.h>

#include "stacks/stack_build.h"
#include "stacks/target/core/core_process.h"
#include "tests/fuzz/fuzzer.h"

static void ignore_note(struct notes *notes, const char *text)
{
}

static void build_stacks(struct core_process *dead, struct notes *notes)
{
	g_autoptr(process_table) table =
		process_table_new(&(struct scope){ 0 }, dead->search.images);
	struct stack_context context = { .max_depth = 64, .processes = table, .notes = notes };
	stack_context_init(&context);
	for (guint i = 0; i < dead->core->threads->len; i++) {
		struct buffered_memory buffer;
		struct thread_capture thread = {
			.process = dead->process,
			.time = CAPTURED_NOW,
			.registers = &g_array_index(dead->core->threads, struct core_thread, i)
					      .registers,
			.memory = buffered_memory_open(&buffer, dead->process->memory),
			.has_crashed = i == 0,
		};
		stack_unref(stack_build(&context, &thread));
	}
	stack_context_clear(&context);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GError) error = NULL;
	struct core_file *core = core_file_open(fuzz_file_new(data, size).fd, "core", &error);
	if (!core) {
		g_assert(strchr(error->message, '\n'));
		return 0;
	}
	struct notes notes = { ignore_note };
	g_autoptr(image_store) images = image_store_new(NULL);
	g_autoptr(core_process) dead =
		core_process_new(core, &(struct core_search){ .images = images, .notes = &notes });
	build_stacks(dead, &notes);

	uint64_t end = 0;
	const GArray *mappings = dead->process->space.mappings;
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapped_file *file = &g_array_index(mappings, struct mapping, i).file;
		struct frame frame;
		g_assert(file->start.value >= end &&
			 process_locate(dead->process, file->start, &frame));
		end = file->end.value;
	}
	return 0;
}
