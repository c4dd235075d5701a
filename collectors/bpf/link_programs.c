/* A step of the build: prints a BPF object as the tables of loader.h. Each program gets the
 * functions that it calls, and their records from .BTF.ext. libbpf does the same at each load, but
 * has no call that returns the CO-RE records. The formats are in the kernel's Documentation/bpf:
 * btf.rst and llvm_reloc.rst. */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <elf.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

/* .BTF.ext has three parts of records, each led by the byte offset of an instruction. */
enum part { FUNCTIONS, LINES, RELOCATIONS, PART_COUNT };

struct ext_header {
	uint32_t magic_and_version, size;
	struct {
		uint32_t offset, size;
	} parts[PART_COUNT];
};

struct object {
	struct bpf_object *libbpf;
	const char *file, *names;
	const Elf64_Shdr *sections, *sections_end;
	const Elf64_Sym *symbols, *symbols_end;
	const struct ext_header *ext;
};

struct program {
	/* Of struct bpf_insn, and of words. */
	GArray *code, *records[PART_COUNT];
	/* Each function's first instruction, by its symbol. */
	GHashTable *starts;
};

/* clang keeps the names of sections and symbols in one table. */
static const char *section_name(const struct object *object, unsigned index)
{
	return object->names + object->sections[index].sh_name;
}

static const Elf64_Sym *function_at(const struct object *object, unsigned section, uint64_t offset)
{
	for (const Elf64_Sym *each = object->symbols; each < object->symbols_end; each++)
		if (ELF64_ST_TYPE(each->st_info) == STT_FUNC && each->st_shndx == section &&
		    each->st_value == offset)
			return each;
	g_error("no function starts at %#" PRIx64 " in %s", offset, section_name(object, section));
}

/* The symbol that the instruction at @offset refers to, or NULL. */
static const Elf64_Sym *symbol_used_at(const struct object *object, unsigned section,
				       uint64_t offset)
{
	for (const Elf64_Shdr *table = object->sections; table < object->sections_end; table++) {
		if (table->sh_type != SHT_REL || table->sh_info != section)
			continue;
		const Elf64_Rel *uses = (const void *)(object->file + table->sh_offset);
		for (size_t i = 0; i < table->sh_size / sizeof(*uses); i++)
			if (uses[i].r_offset == offset)
				return &object->symbols[ELF64_R_SYM(uses[i].r_info)];
	}
	return NULL;
}

static int map_index(const struct object *object, const Elf64_Sym *symbol, const char *name)
{
	struct bpf_map *wanted = bpf_object__find_map_by_name(object->libbpf, name);
	int index = 0;
	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object->libbpf, map)); index++)
		if (map == wanted)
			return index;
	g_error("%s is no map, variable or function of the object",
		object->names + symbol->st_name);
}

/* A part is the size of a record; then, for each section: its name, a count and the records. */
static void append_records(const struct object *object, struct program *program, enum part part,
			   const Elf64_Sym *function)
{
	const struct ext_header *ext = object->ext;
	const uint32_t *at =
		(const void *)((const char *)ext + ext->size + ext->parts[part].offset);
	const uint32_t *end = at + ext->parts[part].size / sizeof(*at);
	for (uint32_t words = *at++ / sizeof(*at); at < end;) {
		const char *section = btf__name_by_offset(bpf_object__btf(object->libbpf), *at++);
		for (uint32_t count = *at++; count--; at += words) {
			if (!g_str_equal(section, section_name(object, function->st_shndx)) ||
			    *at - function->st_value >= function->st_size)
				continue;
			uint32_t offset = program->code->len * sizeof(struct bpf_insn) + *at -
					  function->st_value;
			/* The kernel wants bytes for relocations, and instructions for the rest. */
			offset /= part == RELOCATIONS ? 1 : sizeof(struct bpf_insn);
			g_array_append_val(program->records[part], offset);
			g_array_append_vals(program->records[part], at + 1, words - 1);
		}
	}
}

static int append_function(const struct object *object, struct program *program,
			   const Elf64_Sym *function);

/* @code is a copy of the instruction at @offset in @section, and stands at @index. */
static void relocate(const struct object *object, struct program *program, unsigned section,
		     uint64_t offset, struct bpf_insn *code, int index)
{
	const Elf64_Sym *used = symbol_used_at(object, section, offset);
	const Elf64_Sym *callee = NULL;
	const char *home = used ? section_name(object, used->st_shndx) : NULL;
	if (code->code == (BPF_JMP | BPF_CALL) && code->src_reg == BPF_PSEUDO_CALL) {
		callee = function_at(object, used ? used->st_shndx : section,
				     (used ? used->st_value : offset) +
					     (code->imm + 1) * sizeof(*code));
	} else if (used && g_str_equal(home, ".text")) {
		code->src_reg = BPF_PSEUDO_FUNC;
		callee = function_at(object, used->st_shndx, used->st_value + code->imm);
	} else if (used && g_str_equal(home, ".maps")) {
		code->src_reg = BPF_PSEUDO_MAP_IDX;
		code->imm = map_index(object, used, object->names + used->st_name);
	} else if (used) {
		code->src_reg = BPF_PSEUDO_MAP_IDX_VALUE;
		code[1].imm = code->imm + (int)used->st_value;
		code->imm = map_index(object, used, home);
	}
	if (callee)
		code->imm = append_function(object, program, callee) - index - 1;
}

/* Returns the index of its first instruction. Each function is appended once. */
static int append_function(const struct object *object, struct program *program,
			   const Elf64_Sym *function)
{
	void *known;
	if (g_hash_table_lookup_extended(program->starts, function, NULL, &known))
		return GPOINTER_TO_INT(known);
	int start = (int)program->code->len, count = function->st_size / sizeof(struct bpf_insn);
	g_hash_table_insert(program->starts, (void *)function, GINT_TO_POINTER(start));
	for (enum part part = 0; part < PART_COUNT; part++)
		append_records(object, program, part, function);
	g_array_set_size(program->code, start + count);

	const char *section = object->file + object->sections[function->st_shndx].sh_offset;
	g_autofree struct bpf_insn *code =
		g_memdup2(section + function->st_value, function->st_size);
	for (int i = 0; i < count; i++)
		relocate(object, program, function->st_shndx,
			 function->st_value + i * sizeof(*code), &code[i], start + i);
	memcpy(&g_array_index(program->code, struct bpf_insn, start), code, function->st_size);
	return start;
}

static void print_bytes(const void *data, size_t size)
{
	printf("{ %zu, \"", size);
	for (size_t i = 0; i < size; i++)
		printf("%s\\%o", i % 32 ? "" : "\"\n\"", ((const uint8_t *)data)[i]);
	puts("\" },");
}

/* Frees @array. */
static void print_array(GArray *array)
{
	print_bytes(array->data, (size_t)array->len * g_array_get_element_size(array));
	g_array_unref(array);
}

static void print_program(const struct object *object, const struct bpf_program *source)
{
	const char *name = bpf_program__name(source), *section = bpf_program__section_name(source);
	printf("{ \"%.15s\", \"%s\", %d, %d,\n", name, section, bpf_program__type(source),
	       bpf_program__expected_attach_type(source));
	struct program program = { .code = g_array_new(FALSE, FALSE, sizeof(struct bpf_insn)),
				   .starts = g_hash_table_new(NULL, NULL) };
	for (enum part part = 0; part < PART_COUNT; part++)
		program.records[part] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (const Elf64_Sym *each = object->symbols; each < object->symbols_end; each++)
		if (g_str_equal(object->names + each->st_name, name))
			append_function(object, &program, each);
	print_array(program.code);
	for (enum part part = 0; part < PART_COUNT; part++)
		print_array(program.records[part]);
	puts("},");
	g_hash_table_unref(program.starts);
}

static void print_map(struct bpf_map *map, const char *name)
{
	printf("{ \"%.15s\", %d, %u, %u, %u, %u, %u, %u, ", name, bpf_map__type(map),
	       bpf_map__key_size(map), bpf_map__value_size(map), bpf_map__max_entries(map),
	       bpf_map__map_flags(map), bpf_map__btf_key_type_id(map),
	       bpf_map__btf_value_type_id(map));
	size_t size = 0;
	const void *value = bpf_map__initial_value(map, &size);
	print_bytes(value, size);
	puts("},");
}

static void add_constant(GString *constants, const char *name, const char *suffix)
{
	g_autofree char *capitals = g_strdelimit(g_ascii_strup(name, -1), ".", '_');
	g_string_append_printf(constants, "%s_%s, ", capitals, suffix);
}

static void print_object(const struct object *object)
{
	g_autoptr(GString) constants = g_string_new("enum sampler_map { ");
	puts("static const struct linked_map linked_maps[] = {");
	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object->libbpf, map));) {
		/* libbpf puts the object's name before that of a section. */
		const char *name = bpf_map__name(map), *dot = strchr(name, '.');
		print_map(map, dot ? dot + 1 : name);
		add_constant(constants, dot ? dot + 1 : name, "MAP");
	}
	g_string_append(constants, "MAP_COUNT };\nenum sampler_program { ");
	puts("};\nstatic const struct linked_program linked_programs[] = {");
	for (struct bpf_program *each = NULL;
	     (each = bpf_object__next_program(object->libbpf, each));) {
		print_program(object, each);
		add_constant(constants, bpf_program__name(each), "PROGRAM");
	}
	printf("};\n%sPROGRAM_COUNT };\nstatic const struct linked_bytes linked_types[] = {\n",
	       constants->str);
	uint32_t size;
	const void *types = btf__raw_data(bpf_object__btf(object->libbpf), &size);
	print_bytes(types, size);
	puts("};");
}

int main(int argc, char **argv)
{
	g_autofree char *file = NULL;
	struct object object = { .libbpf = argc == 2 ? bpf_object__open(argv[1]) : NULL };
	if (!object.libbpf || !g_file_get_contents(argv[1], &file, NULL, NULL))
		return 1;
	const Elf64_Ehdr *header = (const void *)file;
	object.file = file;
	object.sections = (const void *)(file + header->e_shoff);
	object.sections_end = object.sections + header->e_shnum;
	object.names = file + object.sections[header->e_shstrndx].sh_offset;
	for (const Elf64_Shdr *each = object.sections; each < object.sections_end; each++) {
		if (g_str_equal(object.names + each->sh_name, ".BTF.ext"))
			object.ext = (const void *)(file + each->sh_offset);
		if (each->sh_type == SHT_SYMTAB) {
			object.symbols = (const void *)(file + each->sh_offset);
			object.symbols_end = object.symbols + each->sh_size / sizeof(Elf64_Sym);
		}
	}
	g_assert(object.ext && object.symbols);
	print_object(&object);
	bpf_object__close(object.libbpf);
	return 0;
}
