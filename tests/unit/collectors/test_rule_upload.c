/* What the uploader writes into a plain array, read back by the search that BPF compiles. The files
 * are real ones, and the host's own tables say which rule is right. */
#include <bpf/bpf.h>
#include <dlfcn.h>

#include "collectors/bpf/address_rule_table.h"
#include "collectors/bpf/rule_uploader.h"
#include "stacks/runtimes/go/unwinder.h"
#include "stacks/runtimes/jit/process.h"
#include "tests/unit/image_at.h"

/* The searches are global in BPF, and need not be here. */
#define __noinline static /* NOLINT(bugprone-reserved-identifier) */
#include "collectors/bpf/rule_search.h"

#define PIDS 3
#define FILES 2
#define PROGRAM 77
#define MAPPING_DISTANCE (1ull << 32)
#define PLAIN_CODE 0x10000
#define PLAIN_CODE_SIZE (1 << 24)
#define ROOMY (1 << 18)

static struct shared_words slots;
/* Stands in for the kernel's hash map, by pid. */
static struct uploaded_process uploaded[PIDS];

static struct capture common;
static struct rule_uploader *uploader;
static struct process *processes[PIDS];
static struct image *images[FILES];
static GRand *generator;

static uint64_t slot(uint32_t index)
{
	return index < slots.count ? slots.words[index] : 0;
}

int bpf_map_update_elem(int fd, const void *key, const void *value, __u64 flags)
{
	uploaded[*(const pid_t *)key] = *(const struct uploaded_process *)value;
	return 0;
}

int bpf_map_delete_elem(int fd, const void *key)
{
	uploaded[*(const pid_t *)key] = (struct uploaded_process){ 0 };
	return 0;
}

static uint32_t below(uint64_t limit)
{
	return g_rand_int_range(generator, 0, (gint32)limit);
}

static struct image *library_of(const void *function)
{
	Dl_info library;
	ck_assert(dladdr(function, &library));
	return image_at(common.images, library.dli_fname);
}

/* Each process has code without a file, and then @mappings of the files in turn. */
static void start(uint32_t free_slots, unsigned mappings, uint32_t seed)
{
	static const struct scope scope = { .kind = SCOPE_PROCESSES };
	static const struct process_commons commons;
	static struct jit_process knows_no_code = { .is_behind = true };
	generator = g_rand_new_with_seed(seed);
	slots.count = END_OF_BUCKETS + free_slots;
	slots.words = g_new0(uint64_t, slots.count);
	memset(uploaded, 0, sizeof(uploaded));
	common = (struct capture){ .images = image_store_new(NULL),
				   .stacks.rules = rule_store_new(go_unwinder_of) };
	common.processes = process_table_new(&scope, common.images);
	images[0] = library_of(g_strsplit);
	images[1] = library_of(dwarf_begin);
	uploader = rule_uploader_new(&common, slots, -1);
	for (pid_t pid = 0; pid < PIDS; pid++) {
		processes[pid] = process_new(&commons, pid, 1 + pid);
		processes[pid]->jit = &knows_no_code;
		struct address_space *space = &processes[pid]->space;
		struct mapped_file file = { .start = { PLAIN_CODE },
					    .end = { PLAIN_CODE + PLAIN_CODE_SIZE } };
		address_space_map(space, &file, 0, 1);
		for (unsigned i = 1; i <= mappings; i++) {
			struct image *image = images[i % FILES];
			const struct image_facts *facts = image_facts(image);
			uint64_t base = i * MAPPING_DISTANCE + ((uint64_t)below(1 << 16) << 12);
			file = (struct mapped_file){ .path = facts->path,
						     .start = { base + facts->code_start.value },
						     .end = { base + facts->code_end.value } };
			address_space_map(space, &file, 0, 1);
			struct mapping *mapping = address_space_find(space, file.start);
			mapping->image = image;
			mapping->bias = -base;
			mapping->is_resolved = true;
		}
		rule_uploader_add_process(uploader, processes[pid], PROGRAM);
	}
}

static void finish(void)
{
	rule_uploader_free(uploader);
	for (pid_t pid = 0; pid < PIDS; pid++)
		process_unref(processes[pid]);
	process_table_free(common.processes);
	rule_store_free(common.stacks.rules);
	image_store_free(common.images);
	g_free(slots.words);
	g_rand_free(generator);
}

struct site {
	struct process *process;
	struct mapping *mapping;
	uint64_t address;
};

static struct site site_in(pid_t pid, unsigned index)
{
	struct process *process = processes[pid];
	struct mapping *mapping = &g_array_index(process->space.mappings, struct mapping, index);
	return (struct site){ process, mapping,
			      mapping->file.start.value + below(mapped_file_size(&mapping->file)) };
}

static struct site any_site(void)
{
	pid_t pid = (pid_t)below(PIDS);
	return site_in(pid, 1 + below(processes[pid]->space.mappings->len - 1));
}

static uint64_t expected(struct site site)
{
	struct rule rule =
		rule_table_find(rule_store_table(common.stacks.rules, site.mapping->image),
				(struct file_address){ site.address + site.mapping->bias });
	return rule.kind == RULE_NONE ? 0 : rule_meaning(rule);
}

static uint64_t found_by(const struct uploaded_process *tables, uint64_t address)
{
	return rule_meaning(
		search_rule(tables, address_rule_salt(tables->stamp, tables->program), address));
}

static uint64_t found(struct site site)
{
	return found_by(&uploaded[site.process->pid], site.address);
}

/* As when the host finishes a stack that passes through @site. */
static void pass(struct site site)
{
	struct frame frame = { site.mapping->image, site.address + site.mapping->bias,
			       .kind = FRAME_NATIVE };
	rule_uploader_update_process(uploader, site.process);
	rule_uploader_observer.passed(uploader, site.process, site.mapping, &frame);
	rule_uploader_publish(uploader);
}

static struct site passed_site_with_rule(pid_t pid, unsigned index)
{
	struct site site = site_in(pid, index);
	while (!expected(site))
		site = site_in(pid, index);
	pass(site);
	return site;
}

/* Proves a rule, whose frame has @size bytes, for the range. Returns its meaning. */
static uint64_t prove(pid_t pid, struct cursor cursor, uint64_t from, uint64_t to, int32_t size)
{
	struct proposal proposal = { .rule = { .kind = RULE_CFA_FROM_SP, .cfa_offset = size },
				     .start = from,
				     .end = to };
	rule_uploader_observer.proved(uploader, processes[pid], &cursor, &proposal);
	return rule_meaning(proposal.rule);
}

START_TEST(a_passed_address_brings_its_chunk_and_no_other)
{
	start(ROOMY, 2, _i);
	struct site site = passed_site_with_rule(0, 1 + _i % FILES), each = site;
	const struct mapped_file *file = &site.mapping->file;
	uint64_t chunk = site.address >> RULE_CHUNK_SHIFT;
	unsigned wrong = 0;
	for (each.address = file->start.value - 1; each.address <= file->end.value;
	     each.address++) {
		bool is_there = each.address >> RULE_CHUNK_SHIFT == chunk &&
				each.address - file->start.value < mapped_file_size(file);
		wrong += found(each) != (is_there ? expected(each) : 0);
	}
	ck_assert_uint_eq(wrong, 0);
	ck_assert_uint_eq(found_by(&uploaded[1], site.address), 0);
	finish();
}

START_TEST(each_of_the_most_mappings_is_found)
{
	const unsigned most = 1 << MAPPING_SEARCH_STEPS;
	start(ROOMY, most + 1, 1);
	struct site first[FILES] = { passed_site_with_rule(0, FILES), passed_site_with_rule(0, 1) };
	for (unsigned i = 1; i <= most + 1; i++)
		site_in(0, i).mapping->is_uploaded = true;
	rule_uploader_add_process(uploader, processes[0], PROGRAM + 1);
	rule_uploader_publish(uploader);
	for (unsigned i = 1; i <= most + 1; i++) {
		struct site site = site_in(0, i), twin = first[i % FILES];
		site.address = twin.address + twin.mapping->bias - site.mapping->bias;
		ck_assert_uint_eq(found(site), i <= most ? expected(twin) : 0);
	}
	finish();
}

/* A walker may hold tables of any age, so those are searched too. */
START_TEST(a_search_gives_the_right_rule_or_none)
{
	bool is_tight = _i % 2;
	start(is_tight ? 4000 : ROOMY, 7, _i);
	struct site sites[300];
	struct uploaded_process held[G_N_ELEMENTS(sites)];
	for (unsigned i = 0; i < G_N_ELEMENTS(sites); i++) {
		struct site site = sites[i] = any_site();
		/* One pass may fill the tables, and the next may have to bring the mappings back.
		 */
		for (int tries = 0; tries < (is_tight ? 3 : 1); tries++)
			pass(site);
		ck_assert_uint_eq(found(site), expected(site));
		held[i] = uploaded[site.process->pid];
		for (int probes = 0; probes < 10; probes++) {
			unsigned earlier = below(i + 1);
			site = sites[earlier];
			bool is_current = held[earlier].epoch == slot(EPOCH_SLOT);
			ck_assert_uint_eq(found_by(&held[earlier], site.address),
					  is_current ? expected(site) : 0);
			ck_assert(!found(site) || found(site) == expected(site));
		}
	}
	ck_assert(is_tight ? slot(EPOCH_SLOT) > 2 : slot(EPOCH_SLOT) == 1);
	finish();
}

START_TEST(full_tables_start_a_new_epoch)
{
	start(4000, 2, 1);
	struct site idle = passed_site_with_rule(0, 1);
	uint64_t epoch = slot(EPOCH_SLOT);
	for (int i = 0; i < 1000 && slot(EPOCH_SLOT) == epoch; i++) {
		ck_assert_uint_eq(found(idle), expected(idle));
		pass(site_in(1, 2));
	}
	ck_assert_uint_eq(slot(EPOCH_SLOT), epoch + 1);
	ck_assert_uint_eq(found(idle), 0);
	pass(idle);
	pass(idle);
	ck_assert_uint_eq(found(idle), expected(idle));
	finish();
}

START_TEST(a_proved_rule_holds_for_its_process_until_the_mappings_change)
{
	start(ROOMY, 1, 1);
	struct site site = passed_site_with_rule(0, 1);
	passed_site_with_rule(1, 1);
	uint64_t ip = PLAIN_CODE + 1000;
	uint64_t rule =
		prove(0, (struct cursor){ .ip = ip, .is_caller = true }, ip - 99, ip + 99, 8);
	ck_assert_uint_eq(found_by(&uploaded[0], ip - 1), rule);
	ck_assert_uint_eq(found_by(&uploaded[0], ip), 0);
	ck_assert_uint_eq(found_by(&uploaded[1], ip - 1), 0);

	address_space_move_stamp(&site.process->space, 100);
	pass(site);
	ck_assert_uint_eq(found_by(&uploaded[0], ip - 1), 0);
	ck_assert_uint_eq(found(site), expected(site));
	finish();
}

/* Functions of 100 bytes, each with a rule of its own, in far more granules than the table has. */
START_TEST(a_full_table_of_proved_rules_drops_some_and_mixes_up_none)
{
	enum { SIZE = 100, FUNCTIONS = 40000 };
	start(ROOMY, 1, _i);
	passed_site_with_rule(0, 1);
	uint64_t salt = address_rule_salt(uploaded[0].stamp, PROGRAM);
	g_autofree uint64_t *ips = g_new(uint64_t, FUNCTIONS), *rules = g_new(uint64_t, FUNCTIONS);
	unsigned wrong = 0, kept = 0;
	for (int i = 0; i < FUNCTIONS; i++) {
		uint64_t from = PLAIN_CODE + (uint64_t)i * SIZE;
		ips[i] = from + below(SIZE);
		rules[i] = prove(0, (struct cursor){ .ip = ips[i] }, from, from + SIZE, 8 * i);
		wrong += found_by(&uploaded[0], ips[i]) != rules[i];
	}
	for (int i = 0; i < FUNCTIONS; i++) {
		uint64_t address = PLAIN_CODE + (uint64_t)i * SIZE + below(SIZE);
		uint64_t rule = found_by(&uploaded[0], address);
		wrong += rule && rule != rules[i];
		wrong += rule != rule_meaning(address_rule_table_find(slots.words, salt, address));
		kept += found_by(&uploaded[0], ips[i]) != 0;
	}
	ck_assert_uint_eq(wrong, 0);
	ck_assert_uint_gt(kept, FUNCTIONS / 10);
	ck_assert_uint_lt(kept, FUNCTIONS / 2);
	finish();
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_passed_address_brings_its_chunk_and_no_other, 0, 4);
	tcase_add_test(tests, each_of_the_most_mappings_is_found);
	tcase_add_loop_test(tests, a_search_gives_the_right_rule_or_none, 0, 8);
	tcase_add_test(tests, full_tables_start_a_new_epoch);
	tcase_add_test(tests, a_proved_rule_holds_for_its_process_until_the_mappings_change);
	tcase_add_loop_test(tests, a_full_table_of_proved_rules_drops_some_and_mixes_up_none, 0, 2);
}
