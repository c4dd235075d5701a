/* Makes the system calls itself, since libbpf's bpf_prog_load() takes no CO-RE records. */
#include "collectors/bpf/loader.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/bpf_call.h"
#include "base/descriptor.h"
#include "base/failure.h"

#define DEBUG_LOG_SIZE (8u << 20)
/* The kernel's own mark for an instruction that it could not relocate. */
#define NO_SUCH_HELPER 0xbad2310

struct loader *loader_new(void)
{
	struct loader *loader = g_new0(struct loader, 1);
	loader->types = loader->type_finder = -1;
	for (enum sampler_map map = 0; map < MAP_COUNT; map++) {
		loader->maps[map] = -1;
		loader->max_entries[map] = linked_maps[map].max_entries;
	}
	return loader;
}

void loader_free(struct loader *loader)
{
	for (enum sampler_map map = 0; map < MAP_COUNT; map++)
		descriptor_close(&loader->maps[map]);
	descriptor_close(&loader->types);
	descriptor_close(&loader->type_finder);
	g_free(loader);
}

static bool create_map(struct loader *loader, enum sampler_map index)
{
	const struct linked_map *map = &linked_maps[index];
	union bpf_attr request;
	bpf_request(&request)->map_type = map->type;
	request.key_size = map->key_size;
	request.value_size = map->value_size;
	/* Its value ends with room for the deepest stack. */
	if (index == MANAGED_WALKERS_MAP)
		request.value_size += loader->settings.max_depth *
				      (sizeof(struct managed_frame) + sizeof(uint32_t));
	request.max_entries = loader->max_entries[index];
	request.map_flags = map->flags;
	if (map->type == BPF_MAP_TYPE_TASK_STORAGE) {
		request.max_entries = 0;
		request.btf_fd = loader->types;
		request.btf_key_type_id = map->key_type;
		request.btf_value_type_id = map->value_type;
	}
	memcpy(request.map_name, map->name, sizeof(map->name));
	int created = loader->maps[index] = bpf_call(BPF_MAP_CREATE, &request);
	if (created < 0 || !map->value.size)
		return created >= 0;
	g_assert(index != RODATA_MAP || map->value_size == sizeof(loader->settings));
	const void *value = index == RODATA_MAP ? (const void *)&loader->settings : map->value.data;
	return bpf_call_on_value(BPF_MAP_UPDATE_ELEM, created, value) &&
	       (!(map->flags & BPF_F_RDONLY_PROG) ||
		bpf_call_on_value(BPF_MAP_FREEZE, created, NULL));
}

static bool create_maps_of(struct loader *loader, const struct linked_program *program)
{
	for (uint32_t at = 0; at < program->code.size; at += sizeof(struct bpf_insn)) {
		struct bpf_insn each;
		memcpy(&each, program->code.data + at, sizeof(each));
		if (each.code == (BPF_LD | BPF_IMM | BPF_DW) &&
		    (each.src_reg == BPF_PSEUDO_MAP_IDX ||
		     each.src_reg == BPF_PSEUDO_MAP_IDX_VALUE) &&
		    loader->maps[each.imm] < 0 && !create_map(loader, each.imm))
			return false;
	}
	return true;
}

static bool load_types(struct loader *loader)
{
	union bpf_attr request;
	bpf_request(&request)->btf = (uintptr_t)linked_types->data;
	request.btf_size = linked_types->size;
	loader->types = bpf_call(BPF_BTF_LOAD, &request);
	return loader->types >= 0;
}

/* The id, in the kernel's BTF, of the iterator or tracepoint that @program names; or -1. */
static int find_attach_point(struct loader *loader, const struct linked_program *program)
{
	bool is_iterator = program->attach_type == BPF_TRACE_ITER;
	struct type_query query = { .kind = is_iterator ? BTF_KIND_FUNC : BTF_KIND_TYPEDEF };
	snprintf(query.name, sizeof(query.name), "%s_%s", is_iterator ? "bpf_iter" : "btf_trace",
		 strchr(program->section, '/') + 1);
	if (loader->type_finder < 0)
		loader->type_finder = loader_load(loader, FIND_TYPE_PROGRAM);
	return loader->type_finder < 0 ? -1 : bpf_run(loader->type_finder, &query, sizeof(query));
}

/* Whether only code that @settings rule out uses the kernel's @type. */
static bool is_ruled_out(const struct sampler_settings *settings, const char *type)
{
	static const char *const owners[] = { "cred", "user_namespace", "task_exec_state", NULL };
	static const char *const pids[] = { "pid", "upid", "pid_namespace", NULL };
	if (g_strv_contains(owners, type))
		return settings->owner == NO_OWNER && !settings->tells_origins;
	if (g_str_equal(type, "uprobe_task") || g_str_equal(type, "task_struct___probed"))
		return !settings->hits.has_probes;
	if (g_strv_contains(pids, type))
		return !settings->pid_namespace;
	return (g_str_has_prefix(type, "cgr") || g_str_equal(type, "css_set") ||
		g_str_equal(type, "kernfs_node")) &&
	       settings->filter != FILTER_BY_CGROUP && !settings->tells_origins;
}

/* The kernel searches all of its BTF for each type, which is a fifth of the time to load. So dead
 * code is not relocated, but poisoned: the verifier refuses it if it lives after all. Returns how
 * many @records are left. */
static uint32_t drop_dead_relocations(const struct loader *loader, struct bpf_insn *code,
				      struct bpf_core_relo *records, uint32_t count)
{
	struct btf *types = btf__new(linked_types->data, linked_types->size);
	uint32_t kept = 0;
	for (uint32_t i = 0; types && i < count; i++) {
		uint32_t name = btf__type_by_id(types, records[i].type_id)->name_off;
		if (is_ruled_out(&loader->settings, btf__name_by_offset(types, name)))
			code[records[i].insn_off / sizeof(*code)] =
				(struct bpf_insn){ .code = BPF_JMP | BPF_CALL,
						   .imm = NO_SUCH_HELPER };
		else
			records[kept++] = records[i];
	}
	btf__free(types);
	return types ? kept : count;
}

int loader_load(struct loader *loader, enum sampler_program index)
{
	const struct linked_program *program = &linked_programs[index];
	if ((loader->types < 0 && !load_types(loader)) || !create_maps_of(loader, program))
		return -1;
	int point = program->type == BPF_PROG_TYPE_TRACING ? find_attach_point(loader, program) : 0;
	if (point < 0)
		return -1;
	g_autofree void *code = g_memdup2(program->code.data, program->code.size);
	g_autofree void *records = g_memdup2(program->relocations.data, program->relocations.size);
	union bpf_attr request;
	bpf_request(&request)->prog_type = program->type;
	memcpy(request.prog_name, program->name, sizeof(program->name));
	request.expected_attach_type = program->attach_type;
	request.attach_btf_id = point;
	if (program->type == BPF_PROG_TYPE_SYSCALL || strstr(program->section, ".s/"))
		request.prog_flags = BPF_F_SLEEPABLE;
	request.license = (uintptr_t)BPF_LICENCE;
	request.fd_array = (uintptr_t)loader->maps;
	request.prog_btf_fd = loader->types;
	request.insns = (uintptr_t)code;
	request.insn_cnt = program->code.size / sizeof(struct bpf_insn);
	request.func_info = (uintptr_t)program->functions.data;
	request.func_info_rec_size = sizeof(struct bpf_func_info);
	request.func_info_cnt = program->functions.size / request.func_info_rec_size;
	request.line_info = (uintptr_t)program->lines.data;
	request.line_info_rec_size = sizeof(struct bpf_line_info);
	request.line_info_cnt = program->lines.size / request.line_info_rec_size;
	request.core_relos = (uintptr_t)records;
	request.core_relo_rec_size = sizeof(struct bpf_core_relo);
	request.core_relo_cnt = drop_dead_relocations(
		loader, code, records, program->relocations.size / request.core_relo_rec_size);
	g_autofree char *log = g_getenv("PROFD_DEBUG_BPF") ? g_malloc0(DEBUG_LOG_SIZE) : NULL;
	request.log_buf = (uintptr_t)log;
	request.log_size = log ? DEBUG_LOG_SIZE : 0;
	request.log_level = log != NULL;
	int loaded = bpf_call(BPF_PROG_LOAD, &request);
	if (loaded < 0 && log)
		fputs(log, stderr);
	return loaded;
}

int loader_copy_map(struct loader *loader, enum sampler_map map)
{
	return loader->maps[map] < 0 ? -1 : fcntl(loader->maps[map], F_DUPFD_CLOEXEC, 0);
}

gboolean loader_refuse(const char *what, GError **error)
{
	if (errno == EPERM)
		return collector_fail(error,
				      "the kernel does not permit profd to %s.\nRun with sudo "
				      "outside any container, or use --collector perf.",
				      what);
	return collector_fail(
		error,
		"profd could not %s: %s.\n"
		"PROFD_DEBUG_BPF=1 shows the kernel's reasons; --collector perf needs no BPF.",
		what, g_strerror(errno));
}

gboolean loader_need(struct loader *loader, enum sampler_program program, int *descriptor,
		     GError **error)
{
	if (*descriptor < 0)
		*descriptor = loader_load(loader, program);
	return *descriptor >= 0 || loader_refuse("load its BPF programs", error);
}

gboolean loader_share(const struct loader *loader, enum sampler_map map,
		      struct shared_words *shared, GError **error)
{
	uint32_t count =
		loader->max_entries[map] * (linked_maps[map].value_size / sizeof(uint64_t));
	void *words = mmap(NULL, count * sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED,
			   loader->maps[map], 0);
	if (words == MAP_FAILED)
		return loader_refuse("map its BPF tables", error);
	*shared = (struct shared_words){ words, count };
	return TRUE;
}
