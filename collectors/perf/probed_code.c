/* Keeps for each process the addresses at which probes were hit. */
#include "collectors/perf/probed_code.h"

#include "arch/trap.h"
#include "stacks/arch/breakpoint.h"
#include "stacks/target/procfs.h"

/* Other code may look like the area, which the kernel adds only at the first step. */
#define MOST_AREA_SEARCHES 8

struct probed_place {
	uint64_t address, sp;
};

struct probed_process {
	/* Of struct probed_place, each as of its last hit. */
	GArray *places;
	/* The places whose instruction the kernel steps through, and the last of them. */
	unsigned stepped_count;
	uint64_t stepped_address;
	/* The start of `[uprobes]`, or 0. */
	uint64_t area;
	unsigned area_searches;
};

struct probed_code {
	/* Of struct probed_process, by struct process. */
	GHashTable *processes;
};

static void probed_free(void *data)
{
	struct probed_process *probed = data;
	g_array_unref(probed->places);
	g_free(probed);
}

struct probed_code *probed_code_new(void)
{
	struct probed_code *code = g_new(struct probed_code, 1);
	code->processes =
		g_hash_table_new_full(NULL, NULL, (GDestroyNotify)process_unref, probed_free);
	return code;
}

void probed_code_free(struct probed_code *code)
{
	g_hash_table_unref(code->processes);
	g_free(code);
}

static bool is_stepped(const struct kernel_event *probe, uint64_t address)
{
	for (guint i = 0; i < probe->sites->len; i++) {
		const struct probe_site *site = &g_array_index(probe->sites, struct probe_site, i);
		uint8_t bytes[BREAKPOINT_CONTEXT] = { 0 };
		if ((address - site->offset) % getpagesize() == 0 &&
		    pread(site->file, bytes, sizeof(bytes), (off_t)site->offset) > 0 &&
		    trap_needs_step(bytes))
			return true;
	}
	return false;
}

void probed_code_add_hit(struct probed_code *code, const struct kernel_event *probe,
			 const struct sample *hit)
{
	struct process *process = hit->thread->process;
	struct probed_process *probed = g_hash_table_lookup(code->processes, process);
	if (!probed) {
		probed = g_new0(struct probed_process, 1);
		probed->places = g_array_new(FALSE, FALSE, sizeof(struct probed_place));
		g_hash_table_insert(code->processes, process_ref(process), probed);
	}
	struct probed_place place = { hit->registers.values[REGISTER_IP],
				      hit->registers.values[REGISTER_SP] };
	for (guint i = 0; i < probed->places->len; i++) {
		struct probed_place *known = &g_array_index(probed->places, struct probed_place, i);
		if (known->address == place.address) {
			*known = place;
			return;
		}
	}
	if (probed->places->len < MOST_PROBE_SITES)
		g_array_append_val(probed->places, place);
	if (is_stepped(probe, place.address)) {
		probed->stepped_count++;
		probed->stepped_address = place.address;
	}
}

static uint64_t find_area(const struct thread *thread)
{
	g_autofree char *maps = procfs_read(NULL, "%d/maps", thread->tid);
	const char *line = maps ? strstr(maps, " [uprobes]\n") : NULL;
	while (line && line > maps && line[-1] != '\n')
		line--;
	return line ? g_ascii_strtoull(line, NULL, 16) : 0;
}

/* The process table has the area as a page of code without a name. */
static bool is_in_area(struct probed_process *probed, const struct thread *thread, uint64_t ip)
{
	uint64_t page = getpagesize();
	if (!probed->area && probed->area_searches < MOST_AREA_SEARCHES) {
		const struct mapping *mapping =
			address_space_find(&thread->process->space, (struct process_address){ ip });
		if (mapping && !mapping->file.path && mapped_file_size(&mapping->file) == page) {
			probed->area = find_area(thread);
			probed->area_searches++;
		}
	}
	return probed->area && ip - probed->area < page;
}

void probed_code_move_out(struct probed_code *code, struct sample *sample, bool is_in_kernel)
{
	struct probed_process *probed =
		g_hash_table_lookup(code->processes, sample->thread->process);
	if (!probed)
		return;
	uint64_t *ip = &sample->registers.values[REGISTER_IP];
	/* Of several, nothing in a sample tells whose copy it is. */
	if (probed->stepped_count == 1 && is_in_area(probed, sample->thread, *ip)) {
		*ip = probed->stepped_address + breakpoint_offset_in_copy(*ip);
		return;
	}
	for (guint i = 0; is_in_kernel && i < probed->places->len; i++) {
		const struct probed_place *place =
			&g_array_index(probed->places, struct probed_place, i);
		if (breakpoint_settle(&sample->registers, place->address, place->sp))
			return;
	}
}

static gboolean has_ended(void *process, void *probed, void *unused)
{
	return ((const struct process *)process)->has_ended;
}

void probed_code_sweep(struct probed_code *code)
{
	g_hash_table_foreach_remove(code->processes, has_ended, NULL);
}
