/* Picks the source of names for each kind of frame, and sees to it that none is stale. */
#include "stacks/symbols/frame_resolver.h"

#include "stacks/runtimes/jit/code.h"
#include "stacks/symbols/image_names.h"
#include "stacks/symbols/kernel_modules.h"
#include "stacks/symbols/kernel_names.h"
#include "stacks/symbols/kernel_printer.h"
#include "stacks/target/image/image_source.h"
#include "stacks/target/image/safe_open.h"

struct known_image {
	uint32_t resets_for_next_note;
	struct debug_search search;
	bool leaves_out_inlined;
	/* NULL where the file could not be read, or has changed. */
	struct image_names *names;
	/* The questions to answer again after a download; NULL where none is under way. */
	GArray *waiting;
};

struct frame_resolver {
	struct resolver_setup setup;
	GHashTable *images;
	GHashTable *given_notes;
	bool has_opened_kernel;
	struct kernel_printer *kernel_printer;
	struct kernel_names *kernel_names;
	struct kernel_modules *kernel_modules;
	/* The names, in the pool, of the modules that have named a frame. */
	GHashTable *naming_modules;
};

static void free_known_image(void *data)
{
	struct known_image *known = data;
	image_names_free(known->names);
	g_clear_pointer(&known->waiting, g_array_unref);
	g_free(known);
}

struct frame_resolver *frame_resolver_new(const struct resolver_setup *setup)
{
	struct frame_resolver *resolver = g_new0(struct frame_resolver, 1);
	resolver->setup = *setup;
	resolver->images = g_hash_table_new_full(NULL, NULL, NULL, free_known_image);
	resolver->given_notes = g_hash_table_new(NULL, NULL);
	resolver->kernel_modules = kernel_modules_new("/sys/module");
	resolver->naming_modules = g_hash_table_new(NULL, NULL);
	return resolver;
}

void frame_resolver_free(struct frame_resolver *resolver)
{
	g_hash_table_unref(resolver->images);
	g_hash_table_unref(resolver->given_notes);
	kernel_printer_free(resolver->kernel_printer);
	kernel_names_free(resolver->kernel_names);
	kernel_modules_free(resolver->kernel_modules);
	g_hash_table_unref(resolver->naming_modules);
	g_free(resolver);
}

static void note_once(struct frame_resolver *resolver, const char *text, struct answers *answers)
{
	void *kept = (void *)name_pool_keep(resolver->setup.pool, text);
	if (g_hash_table_add(resolver->given_notes, kept))
		g_ptr_array_add(answers->notes, kept);
}

static void add_answer(struct answers *answers, const struct question *question,
		       const struct frame_name *name)
{
	struct name_answer answer = {
		.frame_id = question->frame_id,
		.source = name->source,
		.count = (uint32_t)name->count,
		.lines = g_memdup2(name->lines, name->count * sizeof(*name->lines)),
	};
	g_array_append_val(answers->names, answer);
}

static void read_kernel_names(struct frame_resolver *resolver, struct answers *answers)
{
	g_autoptr(GError) error = NULL;
	kernel_names_free(resolver->kernel_names);
	resolver->kernel_names = kernel_names_read("/proc/kallsyms", &error);
	if (!resolver->kernel_names) {
		g_prefix_error(&error, "kernel frames have no names: ");
		note_once(resolver, error->message, answers);
	}
}

static struct kernel_symbol find_kernel_symbol(struct frame_resolver *resolver, uint64_t address,
					       struct answers *answers)
{
	/* An ordinary user of the service gets this one frame for all of the kernel. */
	if (!address)
		return (struct kernel_symbol){ .name = "[kernel]" };
	if (address == KERNEL_FRAMES_LEFT_OUT)
		return (struct kernel_symbol){ .name = "[kernel frames left out]" };
	if (resolver->setup.options->kernel_printer)
		return kernel_printer_find(resolver->setup.options->kernel_printer, address);
	if (!resolver->has_opened_kernel && !(resolver->kernel_printer = kernel_printer_open()))
		read_kernel_names(resolver, answers);
	resolver->has_opened_kernel = true;
	if (resolver->kernel_printer)
		return kernel_printer_find(resolver->kernel_printer, address);
	return resolver->kernel_names ? kernel_names_find(resolver->kernel_names, address)
				      : (struct kernel_symbol){ 0 };
}

/* The kernel gives no source files, so its statics of one name are told apart by their modules and
 * places. A clone's place says nothing of the function that it came from. */
static struct source_line keep_kernel_symbol(struct name_pool *pool, struct kernel_symbol symbol)
{
	struct source_line line = { .function = name_pool_keep_demangled(pool, symbol.name) };
	if (symbol.size && !strchr(symbol.name, '.')) {
		line.signature =
			name_pool_keep_signature(pool, line.function, kernel_symbol_serial(symbol));
		line.local_file = name_pool_keep(pool, symbol.module);
	}
	return line;
}

static void answer_without_image(struct frame_resolver *resolver, const struct question *question,
				 struct answers *answers)
{
	static const char *const made_up_names[] = {
		[FRAME_NATIVE] = "[unknown]",
		[FRAME_KERNEL] = "[kernel]",
		[FRAME_JIT] = UNNAMED_JIT_CODE,
	};
	const struct frame *frame = &question->frame;
	struct kernel_symbol symbol = frame->kind == FRAME_KERNEL
					      ? find_kernel_symbol(resolver, frame->offset, answers)
					      : (struct kernel_symbol){ 0 };
	if (symbol.module)
		g_hash_table_add(resolver->naming_modules,
				 (void *)name_pool_keep(resolver->setup.pool, symbol.module));
	/* Only /proc/kallsyms gives them a module. */
	if (g_strcmp0(symbol.module, "bpf") == 0)
		note_once(
			resolver,
			"the names of BPF programs are uncertain: they are from a list that was "
			"read once, and a later program may have taken the addresses of another.\n"
			"Run with sudo.",
			answers);
	struct frame_name name;
	if (symbol.name)
		frame_name_set_line(&name, NAME_FROM_SYMBOL_TABLE,
				    keep_kernel_symbol(resolver->setup.pool, symbol));
	else
		frame_name_set(&name, NAME_MADE_UP, made_up_names[frame->kind]);
	add_answer(answers, question, &name);
}

void frame_resolver_take_kernel_name(struct frame_resolver *resolver, const struct naming_job *job,
				     struct answers *answers)
{
	struct frame_name name;
	struct kernel_symbol symbol = { .name = job->kernel_name, .size = 1 };
	frame_name_set_line(&name, NAME_FROM_SYMBOL_TABLE,
			    keep_kernel_symbol(resolver->setup.pool, symbol));
	for (guint i = 0; i < job->questions->len; i++)
		add_answer(answers, &g_array_index(job->questions, struct question, i), &name);
}

static void note_replaced_modules(struct frame_resolver *resolver, struct answers *answers)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, resolver->naming_modules);
	for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
		if (!kernel_modules_may_share_addresses(resolver->kernel_modules, name))
			continue;
		g_autofree char *note =
			g_strdup_printf("the names of the kernel module %s are uncertain: modules "
					"were unloaded and "
					"loaded, and one may have taken the addresses of another.\n"
					"Record again while the modules stay as they are.",
					(char *)name);
		note_once(resolver, note, answers);
	}
}

static struct image_names *open_names(const struct frame_resolver *resolver,
				      const struct known_image *known,
				      const struct downloaded_files *downloaded)
{
	return image_names_open(&known->search, downloaded, known->leaves_out_inlined,
				resolver->setup.pool);
}

static struct known_image *get_to_know(struct frame_resolver *resolver,
				       const struct question *question, struct answers *answers)
{
	struct image *image = question->frame.image;
	struct known_image *known = g_hash_table_lookup(resolver->images, image);
	if (known)
		return known;
	known = g_new0(struct known_image, 1);
	g_hash_table_insert(resolver->images, image, known);
	known->search = image_debug_search(image);
	known->leaves_out_inlined =
		question->leaves_out_inlined || resolver->setup.options->leave_out_inlined;
	if (resolver->setup.options->symbol_folders)
		known->search.symbol_folders = resolver->setup.options->symbol_folders;
	if (!known->search.file)
		return known;

	known->names = open_names(resolver, known, NULL);
	if (resolver->setup.downloader && known->search.build_id->size &&
	    image_names_lack_debug_file(known->names)) {
		known->waiting = g_array_new(FALSE, FALSE, sizeof(struct question));
		downloader_ask(resolver->setup.downloader, known->search.build_id, known);
		answers->downloads++;
	}
	return known;
}

/* After each reset anew, since the history's segments are read and deleted one by one. */
static void note_problem(struct frame_resolver *resolver, struct known_image *known,
			 uint32_t resets, struct answers *answers)
{
	if (!known->names || resets < known->resets_for_next_note)
		return;
	known->resets_for_next_note = resets + 1;
	const char *problem = image_names_problem(known->names);
	if (!problem)
		return;
	g_autofree char *note = g_strdup_printf("%s: %s", known->search.path, problem);
	g_ptr_array_add(answers->notes, (void *)name_pool_keep(resolver->setup.pool, note));
}

/* False, with nothing added, where a file has changed. */
static bool try_to_answer(struct frame_resolver *resolver, struct image_names *names,
			  const struct question *questions, size_t count, struct answers *answers)
{
	if (!image_names_are_unchanged(names))
		return false;
	guint answer_count = answers->names->len;
	struct frame_name name;
	for (size_t i = 0; i < count && !*resolver->setup.is_stopping; i++) {
		image_names_find(names, (struct file_address){ questions[i].frame.offset }, &name);
		add_answer(answers, &questions[i], &name);
	}
	if (image_names_are_unchanged(names))
		return true;
	g_array_set_size(answers->names, answer_count);
	return false;
}

void frame_resolver_answer(struct frame_resolver *resolver, const struct question *questions,
			   size_t count, struct answers *answers)
{
	if (!questions[0].frame.image) {
		if (kernel_modules_update(resolver->kernel_modules) && resolver->kernel_names)
			read_kernel_names(resolver, answers);
		for (size_t i = 0; i < count; i++)
			answer_without_image(resolver, &questions[i], answers);
		note_replaced_modules(resolver, answers);
		return;
	}

	struct known_image *known = get_to_know(resolver, &questions[0], answers);
	note_problem(resolver, known, questions[0].resets, answers);
	if (known->waiting)
		g_array_append_vals(known->waiting, questions, (guint)count);
	if (known->names && try_to_answer(resolver, known->names, questions, count, answers))
		return;
	if (known->names) {
		g_clear_pointer(&known->names, image_names_free);
		g_autofree char *note = g_strdup_printf(
			"%s or its debug file was overwritten, so some frames have no names.\n"
			"Replace a file by renaming another onto it, as `install` does.",
			known->search.path);
		note_once(resolver, note, answers);
	}
	struct frame_name name;
	name_whole_file(resolver->setup.pool, known->search.path, &name);
	for (size_t i = 0; i < count; i++)
		add_answer(answers, &questions[i], &name);
}

static struct elf_file *open_download(const char *path)
{
	return path ? elf_file_open(OWN_ROOT, path) : NULL;
}

void frame_resolver_take_download(struct frame_resolver *resolver,
				  const struct naming_job *download, struct answers *answers)
{
	struct known_image *known = download->subject;
	g_autoptr(GArray) waiting = g_steal_pointer(&known->waiting);
	if (download->problem)
		note_once(resolver, download->problem, answers);
	g_autoptr(elf_file) debug_file = open_download(download->debug_file);
	g_autoptr(elf_file) alternate = open_download(download->alternate);
	if (!debug_file || !known->names)
		return;
	image_names_free(known->names);
	known->names =
		open_names(resolver, known, &(struct downloaded_files){ debug_file, alternate });
	try_to_answer(resolver, known->names, (struct question *)waiting->data, waiting->len,
		      answers);
}
