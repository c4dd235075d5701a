/* Opens a damaged ELF file, compiles its unwind rules, steps by its CFI and names its code. */
#include <sanitizer/lsan_interface.h>
#include <stdlib.h>

#include "stacks/runtimes/managed/native_parts.h"
#include "stacks/runtimes/managed/store.h"
#include "stacks/runtimes/table.h"
#include "stacks/symbols/image_names.h"
#include "stacks/target/image/go_table.h"
#include "stacks/target/image/image_source.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/unwind/cfi.h"
#include "stacks/unwind/rule_table.h"
#include "tests/fuzz/fuzzer.h"

/* The seeds' code fits in this, but for Go's; there it covers what a section's start describes. */
#define PROBED_SIZE 768
#define PROBE_STEP 5

/* libelf 0.188 forgets its copy of the section names when their header is damaged. */
const char *__lsan_default_suppressions(void)
{
	return "leak:libelf.so";
}

static void step(struct image *image, struct file_address address)
{
	Dwarf_Frame *row = cfi_find_row(image, address);
	if (!row)
		return;
	static const uint8_t zeros[256];
	struct copied_memory stack = { .ranges[0] = { .size = sizeof(zeros), .bytes = zeros } };
	struct registers registers = { .known = ALL_REGISTERS };
	registers.values[REGISTER_IP] = address.value;
	cfi_step(row, &registers, copied_memory_open(&stack), &(uint64_t){ 0 });
	free(row);
}

/* Their rules come from their instructions. */
static void probe_go_switches(struct image *image, struct rule_table *table)
{
	static const char *const names[] = { "runtime.morestack", "runtime.asmcgocall" };
	const struct go_table *go = image_go_table(image);
	struct go_function function;
	for (size_t i = 0; go && i < G_N_ELEMENTS(names); i++)
		if (go_table_find_named(go, names[i], true, &function))
			rule_table_find(table, function.start);
}

static void probe_runtime(struct image *image, struct rule_store *rules)
{
	struct managed_store *store = managed_store_new(runtime_detect);
	struct runtime_file *file = managed_store_file(store, image);
	if (file) {
		main_loop_find_parts(file, rules);
		collector_find(file, rules);
	}
	managed_store_free(store);
}

static void probe(struct image *image, struct image_names *names)
{
	g_autoptr(rule_store) store = rule_store_new(runtime_unwinder_of);
	struct rule_table *table = rule_store_table(store, image);
	probe_go_switches(image, table);
	probe_runtime(image, store);
	struct code code = rule_table_code(table);
	for (uint64_t offset = 0; offset < PROBED_SIZE; offset += PROBE_STEP) {
		struct file_address address = { image_facts(image)->code_start.value + offset };
		rule_table_find(table, address);
		if (offset % 16 == 0)
			code_rule_from_epilogue(&code, address.value);
		step(image, address);

		struct frame_name name;
		image_names_find(names, address, &name);
		g_assert(name.count > 0 && name.count <= MAX_INLINE_DEPTH);
		for (size_t i = 0; i < name.count; i++)
			g_assert(strlen(name.lines[i].function) <= 2 * MAX_NAME_LENGTH);
	}
}

/* Stores the input as its own .dwp file, and returns the path of the program that it would serve.
 */
static char *store_as_package(const uint8_t *data, size_t size)
{
	char *path;
	int fd = g_file_open_tmp("profd-fuzz-XXXXXX.dwp", &path, NULL);
	g_assert(write(fd, data, size) == (ssize_t)size);
	close(fd);
	*strrchr(path, '.') = '\0';
	return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_auto(fuzz_file) file = fuzz_file_new(data, size);
	struct elf_file *elf = elf_file_new(dup(file.fd), NULL);
	if (!elf)
		return 0;
	struct image *image =
		image_new((struct image_facts){ .path = "/program" }, elf, OWN_ROOT, NULL);
	g_autoptr(demangler) demangler = demangler_new();
	struct name_pool pool = { g_string_chunk_new(1024), demangler };
	struct debug_search search = image_debug_search(image);
	g_autofree char *path = store_as_package(data, size);
	g_autofree char *package = g_strconcat(path, ".dwp", NULL);
	search.path = path;
	struct image_names *names = image_names_open(&search, NULL, false, &pool);
	probe(image, names);
	unlink(package);
	image_names_free(names);
	g_string_chunk_free(pool.texts);
	image_free(image);
	return 0;
}

struct part {
	uint64_t offset, size;
};

/* Each section is as likely as the next, however small. */
static struct part choose_part(const uint8_t *data, size_t size, GRand *random)
{
	Elf64_Ehdr header = { 0 };
	memcpy(&header, data, MIN(size, sizeof(header)));
	Elf64_Shdr section = { 0 };
	uint64_t place =
		header.e_shoff + g_rand_int(random) % (header.e_shnum + 1u) * sizeof(section);
	if (place > size || size - place < sizeof(section))
		return (struct part){ 0, sizeof(header) + header.e_phnum * sizeof(Elf64_Phdr) };
	if (g_rand_int(random) % 4 == 0)
		return (struct part){ place, sizeof(section) };
	memcpy(&section, data + place, sizeof(section));
	return (struct part){ section.sh_offset, section.sh_size };
}

/* Changes a few bytes where they lie: moving any would break every offset behind them. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct part part = choose_part(data, size, random);
	if (!part.size || part.offset >= size || part.size > size - part.offset)
		part = (struct part){ 0, size };
	if (!part.size || g_rand_int(random) % 64 == 0)
		return LLVMFuzzerMutate(data, size, capacity);
	/* Tables begin with their headers, so early bytes are favoured. */
	uint64_t reach = UINT64_C(16) << g_rand_int(random) % 16;
	uint64_t skipped = g_rand_int(random) % MIN(part.size, reach);
	uint64_t length = MIN(part.size - skipped, 16);
	LLVMFuzzerMutate(data + part.offset + skipped, length, length);
	return size;
}
