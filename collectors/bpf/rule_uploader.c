/* Writes the rule tables that shared.h describes. When they are full, they start again. */
#include "collectors/bpf/rule_uploader.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "collectors/bpf/address_rule_table.h"
#include "collectors/bpf/shared.h"
#include "stacks/runtimes/jit/process.h"

#define MOST_LENT_MAPPINGS 4096
#define FILLING_TIME_SLICE (4 * MILLISECOND)

struct lent_file {
	struct image *image;
	uint64_t first_address;
	uint32_t directory, chunk_count;
	/* How many chunks have been gone through without being asked for. */
	uint32_t filled;
	bool is_filling;
};

struct borrower {
	struct process *process;
	struct lent_process lent;
	bool has_changed;
};

struct lender {
	struct capture *capture;
	struct process_watcher watcher;
	struct shared_words slots;
	uint32_t used;
	bool is_full;
	int lent_processes;
	/* Of struct lent_file by image, and of struct borrower by process. */
	GHashTable *files, *borrowers;
	GPtrArray *changed_borrowers;
	GQueue filling_files;
};

/* 0 where there is no room. */
static uint32_t take_slots(struct lender *lender, uint32_t count)
{
	if (count > lender->slots.count - lender->used) {
		lender->is_full = true;
		return 0;
	}
	lender->used += count;
	return lender->used - count;
}

static struct lent_file *lend_file(struct lender *lender, struct image *image)
{
	struct lent_file *file = g_hash_table_lookup(lender->files, image);
	if (file)
		return file;
	const struct image_facts *facts = image_facts(image);
	uint64_t first = facts->code_start.value & -(uint64_t)RULE_CHUNK_SIZE;
	uint64_t chunk_count = ((facts->code_end.value - first) >> RULE_CHUNK_SHIFT) + 1;
	uint32_t directory =
		chunk_count < lender->slots.count / 2 ? take_slots(lender, chunk_count) : 0;
	if (!directory)
		return NULL;
	memset(&lender->slots.words[directory], 0, chunk_count * sizeof(uint64_t));

	file = g_new(struct lent_file, 1);
	*file = (struct lent_file){ .image = image,
				    .first_address = first,
				    .directory = directory,
				    .chunk_count = chunk_count };
	g_hash_table_insert(lender->files, image, file);
	return file;
}

static void lend_chunk(struct lender *lender, const struct lent_file *file, uint64_t index)
{
	if (index >= file->chunk_count || lender->slots.words[file->directory + index])
		return;
	struct file_address address = { file->first_address + (index << RULE_CHUNK_SHIFT) };
	const struct rule_chunk *chunk =
		rule_table_chunk(rule_store_table(lender->capture->rules, file->image), address);
	uint32_t first = chunk ? take_slots(lender, chunk->count) : 0;
	if (!first)
		return;
	memcpy(&lender->slots.words[first], chunk->rules, chunk->count * sizeof(struct rule));
	/* Pairs with the walk's dependent loads: who sees this entry sees the rules. */
	__atomic_store_n(&lender->slots.words[file->directory + index],
			 (uint64_t)chunk->count << 32 | first, __ATOMIC_RELEASE);
}

static bool has_rules(const struct image *image)
{
	return image && !image_facts(image)->problem;
}

static void mark_changed(struct lender *lender, struct borrower *borrower)
{
	if (borrower && !borrower->has_changed) {
		borrower->has_changed = true;
		g_ptr_array_add(lender->changed_borrowers, borrower);
	}
}

void lender_add_process(struct lender *lender, struct process *process, uint64_t program)
{
	struct borrower *borrower = g_hash_table_lookup(lender->borrowers, process);
	if (!borrower) {
		borrower = g_new0(struct borrower, 1);
		borrower->process = process;
		g_hash_table_insert(lender->borrowers, process, borrower);
	}
	if (borrower->lent.program != program)
		mark_changed(lender, borrower);
	borrower->lent.program = program;
}

void lender_update_process(struct lender *lender, struct process *process)
{
	struct borrower *borrower = g_hash_table_lookup(lender->borrowers, process);
	if (borrower && (borrower->lent.stamp != process->space.stamp ||
			 borrower->lent.epoch != lender->slots.words[EPOCH_SLOT]))
		mark_changed(lender, borrower);
}

void lender_add_place(void *data, struct process *process, struct mapping *mapping,
		      const struct frame *frame)
{
	struct lender *lender = data;
	if (mapping->is_restless || !has_rules(frame->image))
		return;
	const struct lent_file *file = lend_file(lender, frame->image);
	if (!file)
		return;
	lend_chunk(lender, file, (frame->offset - file->first_address) >> RULE_CHUNK_SHIFT);
	if (!mapping->is_lent)
		mark_changed(lender, g_hash_table_lookup(lender->borrowers, process));
	mapping->is_lent = true;
}

void lender_add_rule(void *data, struct process *process, const struct cursor *cursor,
		     const struct proposal *proposal)
{
	struct lender *lender = data;
	const struct borrower *borrower = g_hash_table_lookup(lender->borrowers, process);
	struct process_address place = { cursor_place(cursor) };
	if (!borrower || address_space_find(&process->space, place)->is_restless)
		return;
	struct jit_code *code = jit_process_find(process->jit, place.value);
	if (code)
		code->is_lent = true;
	place_table_add(lender->slots.words,
			lending_salt(process->space.stamp, borrower->lent.program), cursor,
			proposal);
}

struct rule lender_lent_rule(struct lender *lender, struct process *process, uint64_t stamp,
			     uint64_t place)
{
	const struct borrower *borrower = g_hash_table_lookup(lender->borrowers, process);
	if (!borrower)
		return (struct rule){ .kind = RULE_NONE };
	return place_table_find(lender->slots.words, lending_salt(stamp, borrower->lent.program),
				place);
}

void lender_add_files(struct lender *lender, const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		struct lent_file *file = g_hash_table_lookup(lender->files, stack->frames[i].image);
		if (file && !file->is_filling) {
			file->is_filling = true;
			g_queue_push_tail(&lender->filling_files, file);
		}
	}
}

/* Takes at most half of the slots, so that what is asked for always has room. */
static void fill_files(struct lender *lender)
{
	uint64_t deadline = clock_now() + FILLING_TIME_SLICE;
	for (struct lent_file *file; (file = g_queue_peek_head(&lender->filling_files));) {
		if (lender->used > lender->slots.count / 2 || clock_now() > deadline)
			return;
		lend_chunk(lender, file, file->filled++);
		if (file->filled == file->chunk_count)
			g_queue_pop_head(&lender->filling_files);
	}
}

static bool describe_mapping(struct lender *lender, const struct mapping *mapping,
			     uint64_t slots[LENT_MAPPING_SLOTS])
{
	const struct lent_file *file =
		has_rules(mapping->image) ? lend_file(lender, mapping->image) : NULL;
	if (!file)
		return false;
	/* The walk trusts that every address has its place in the directory. */
	uint64_t start = MAX(mapping->file.start.value, file->first_address - mapping->bias);
	uint64_t end = MIN(mapping->file.end.value,
			   image_facts(file->image)->code_end.value - mapping->bias);
	slots[LENT_START] = start;
	slots[LENT_END] = end;
	slots[LENT_BIAS] = mapping->bias - file->first_address;
	slots[LENT_DIRECTORY] = file->directory;
	return start < end;
}

static void publish_borrower(struct lender *lender, struct borrower *borrower)
{
	const struct process *process = borrower->process;
	borrower->has_changed = false;
	if (process->has_ended)
		return;
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, LENT_MAPPING_SLOTS * sizeof(uint64_t));
	for (guint i = 0; i < process->space.mappings->len && list->len < MOST_LENT_MAPPINGS; i++) {
		const struct mapping *mapping =
			&g_array_index(process->space.mappings, struct mapping, i);
		uint64_t slots[LENT_MAPPING_SLOTS];
		if (mapping->is_lent && mapping->is_resolved &&
		    describe_mapping(lender, mapping, slots))
			g_array_append_vals(list, slots, 1);
	}
	uint32_t first = list->len ? take_slots(lender, list->len * LENT_MAPPING_SLOTS) : 0;
	if (!first) {
		bpf_map_delete_elem(lender->lent_processes, &process->pid);
		return;
	}
	memcpy(&lender->slots.words[first], list->data,
	       (size_t)list->len * g_array_get_element_size(list));
	borrower->lent.stamp = process->space.stamp;
	borrower->lent.epoch = lender->slots.words[EPOCH_SLOT];
	borrower->lent.mappings = first;
	borrower->lent.mapping_count = list->len;
	/* Where the map is full, the process's stacks go on being finished here. */
	bpf_map_update_elem(lender->lent_processes, &process->pid, &borrower->lent, BPF_ANY);
}

static void start_epoch(struct lender *lender)
{
	/* Pairs with rule_for(), which looks at the epoch after it has read the slots. */
	__atomic_add_fetch(&lender->slots.words[EPOCH_SLOT], 1, __ATOMIC_SEQ_CST);
	lender->used = END_OF_PLACE_SLOTS;
	lender->is_full = false;
	g_queue_clear(&lender->filling_files);
	g_hash_table_remove_all(lender->files);
}

void lender_publish(struct lender *lender)
{
	if (lender->is_full)
		start_epoch(lender);
	for (guint i = 0; i < lender->changed_borrowers->len; i++)
		publish_borrower(lender, lender->changed_borrowers->pdata[i]);
	g_ptr_array_set_size(lender->changed_borrowers, 0);
	fill_files(lender);
}

static void forget_process(void *data, struct process *process)
{
	struct lender *lender = data;
	struct borrower *borrower = g_hash_table_lookup(lender->borrowers, process);
	if (!borrower)
		return;
	if (borrower->has_changed)
		g_ptr_array_remove_fast(lender->changed_borrowers, borrower);
	if (borrower->lent.mappings)
		bpf_map_delete_elem(lender->lent_processes, &process->pid);
	g_hash_table_remove(lender->borrowers, process);
}

struct lender *lender_new(struct capture *capture, struct shared_words slots, int lent_processes)
{
	struct lender *lender = g_new(struct lender, 1);
	*lender = (struct lender){
		.capture = capture,
		.watcher = { .forgotten = forget_process, .data = lender },
		.slots = slots,
		.lent_processes = lent_processes,
		.files = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.borrowers = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.changed_borrowers = g_ptr_array_new(),
	};
	start_epoch(lender);
	process_table_watch(capture->processes, &lender->watcher);
	return lender;
}

void lender_free(struct lender *lender)
{
	process_table_unwatch(lender->capture->processes, &lender->watcher);
	g_queue_clear(&lender->filling_files);
	g_ptr_array_unref(lender->changed_borrowers);
	g_hash_table_unref(lender->borrowers);
	g_hash_table_unref(lender->files);
	g_free(lender);
}
