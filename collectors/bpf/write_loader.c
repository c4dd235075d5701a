/* A step of the build: prints, as C, BPF programs that load the given object from inside the
 * kernel. There it is relocated against BTF that is already parsed; libbpf would read and search
 * all of that at every start, for a third of a ten-second recording's CPU time.
 *
 * `bpftool gen skeleton --use-loader` does the same, but Debian 12's does not fit its libbpf. */
#include <bpf/libbpf.h>
#include <stdio.h>
#include <string.h>

static void print_bytes(const char *name, const unsigned char *bytes, size_t size)
{
	printf(".%s_sz = %zu, .%s = (const unsigned char[]){", name, size, name);
	for (size_t i = 0; i < size; i++)
		printf("%s%u,", i % 32 ? "" : "\n", bytes[i]);
	puts("\n},");
}

/* The loader reads sizes from this struct and leaves descriptors in it, in the object's order. */
static void print_context(struct bpf_object *object)
{
	puts("struct sampler_bpf {\nstruct bpf_loader_ctx ctx;\nstruct {");
	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));) {
		const char *name = bpf_map__name(map), *section = strrchr(name, '.');
		printf("struct bpf_map_desc %s;\n", section ? section + 1 : name);
	}
	puts("} maps;\nstruct {");
	for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));)
		printf("struct bpf_prog_desc %s;\n", bpf_program__name(each));
	puts("} progs;\n};");
}

/* Descriptors are stored in the order of loading, so only the last programs can be left out. */
static bool leave_out_iterators(struct bpf_object *object)
{
	bool has_met_one = false;
	for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));) {
		bool is_iterator = bpf_program__expected_attach_type(each) == BPF_TRACE_ITER;
		if (has_met_one && !is_iterator)
			return false;
		has_met_one = is_iterator;
		bpf_program__set_autoload(each, !is_iterator);
	}
	return true;
}

static bool print_loader(const char *path, const char *name, bool with_iterators)
{
	struct bpf_object *object = bpf_object__open(path);
	struct gen_loader_opts loader = { .sz = sizeof(loader) };
	if (!object || (!with_iterators && !leave_out_iterators(object)) ||
	    bpf_object__gen_loader(object, &loader) || bpf_object__load(object))
		return false;
	if (with_iterators)
		print_context(object);
	printf("static const struct bpf_load_and_run_opts %s = {\n", name);
	print_bytes("insns", (const void *)loader.insns, loader.insns_sz);
	print_bytes("data", (const void *)loader.data, loader.data_sz);
	puts("};");
	bpf_object__close(object);
	return true;
}

int main(int argc, char **argv)
{
	puts("#include <bpf/skel_internal.h>");
	return !(argc == 2 && print_loader(argv[1], "loader_with_polls", true) &&
		 print_loader(argv[1], "loader_without_polls", false));
}
