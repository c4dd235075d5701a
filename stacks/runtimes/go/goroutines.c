/* Each reading sweeps over every g in a few large reads, and copies only the stacks of those that
 * differ from last time. A copy counts only if the g is the same just before and just after it. */
#include "stacks/runtimes/go/goroutines.h"

#include "stacks/runtimes/go/layout.h"
#include "stacks/runtimes/go/parked_stack.h"
#include "stacks/target/image/go_table.h"
#include "stacks/target/scattered_read.h"

/* Small enough to stay in the processor's cache. */
#define BATCH_BYTES (128u << 10)
#define BATCH_PIECES 384
/* To copy a gap of this size costs as much as to start another piece. */
#define LARGEST_GAP 2048
/* A copy starts this far below the last known stack pointer, in case that has moved since. */
#define STACK_SLACK 256
#define STACK_BYTES_FOR_A_FRAME 512
#define SMALLEST_STACK_LIMIT (64u << 10)
#define LARGEST_STACK_LIMIT (16u << 20)
#define TRIES 8
/* The count of runs wraps at 256, so each stack is also read once in so many readings. */
#define AUDIT_PERIOD 512

/* As in Go's runtime2.go, which never gives a number another meaning. */
enum { G_RUNNABLE = 1, G_WAITING = 4, G_DEAD = 6, G_PREEMPTED = 9, G_LEAKED = 10, G_SCAN = 0x1000 };

/* What is read of a g. It has no padding. */
struct g_record {
	uint64_t stack_low, stack_high, m;
	uint64_t sp, ip, self;
	uint64_t id;
	uint32_t status;
	uint16_t reason, runs;
};

struct goroutine {
	uint64_t address;
	struct task_group *group;
	struct g_record seen;
};

struct goroutines {
	struct task_scene *scene;
	struct go_program program;
	uint64_t all_address;
	/* Its size is 0 until the program has a goroutine. */
	struct go_g_layout layout;
	/* Goroutines that wait for this reason switch without counting a run. */
	unsigned coroutine_reason;
	/* Of struct goroutine, in order of address; and how many entries of allgs those are. */
	GArray *all;
	uint64_t entries_read;
	/* Of struct goroutine: those whose stacks are due, and those that need another try. */
	GPtrArray *due, *again;
	GByteArray *buffer;
	struct parked_walker walker;
	unsigned readings;
	/* How often the due have been tried in this reading. */
	unsigned tries;
};

static struct g_record record_of(const struct go_g_layout *layout, const uint8_t *g)
{
	struct g_record record = { .reason = g[layout->reason],
				   .runs = layout->runs ? g[layout->runs] : 0 };
	memcpy(&record, g + layout->stack, 2 * sizeof(uint64_t));
	memcpy(&record.m, g + layout->m, sizeof(record.m));
	memcpy((char *)&record + offsetof(struct g_record, sp), g + layout->sched,
	       3 * sizeof(uint64_t));
	memcpy(&record.id, g + layout->id, sizeof(record.id));
	memcpy(&record.status, g + layout->status, sizeof(record.status));
	record.status &= ~G_SCAN;
	return record;
}

static bool is_same(const struct g_record *a, const struct g_record *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* One that has an m is on that thread's stack, even if it calls itself waiting. */
static bool is_parked(const struct goroutine *goroutine)
{
	const struct g_record *seen = &goroutine->seen;
	return !seen->m && seen->self == goroutine->address &&
	       (seen->status == G_RUNNABLE || seen->status == G_WAITING ||
		seen->status == G_PREEMPTED || seen->status == G_LEAKED);
}

static int compare_addresses(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;
	return (*a > *b) - (*a < *b);
}

/* Merges from the top, since new ones mostly lie there. Drops those that are known. */
static void insert(GArray *all, uint64_t *addresses, size_t count)
{
	qsort(addresses, count, sizeof(*addresses), compare_addresses);
	size_t kept = 0, old = all->len;
	for (size_t i = 0; i < count; i++)
		if ((!kept || addresses[i] != addresses[kept - 1]) &&
		    !(old && bsearch(&addresses[i], all->data, old, sizeof(struct goroutine),
				     compare_addresses)))
			addresses[kept++] = addresses[i];
	struct goroutine *list = (void *)g_array_set_size(all, old + kept)->data;
	for (size_t to = old + kept; kept;)
		list[--to] = old && list[old - 1].address > addresses[kept - 1]
				     ? list[--old]
				     : (struct goroutine){ .address = addresses[--kept] };
}

static bool find_layout(struct goroutines *reader)
{
	struct go_g_layout *layout = &reader->layout;
	if (!go_find_g_layout(&reader->program, layout)) {
		layout->size = 0;
		/* Unless it has just exited. */
		if (target_memory_read(reader->program.memory, reader->all_address, &(char){ 0 },
				       1))
			reader->scene->problem = "its Go runtime keeps them in an unknown layout";
		return false;
	}
	reader->coroutine_reason = 0;
	while (reader->coroutine_reason < GO_WAIT_REASONS &&
	       !g_str_equal(layout->reasons[reader->coroutine_reason], "coroutine"))
		reader->coroutine_reason++;
	return true;
}

/* allgs only grows, and its entries never change. Its length may rise before the entry is set. */
static void read_new_entries(struct goroutines *reader)
{
	struct target_memory *memory = reader->program.memory;
	struct {
		uint64_t entries, length, capacity;
	} slice, later;
	if (!target_memory_read(memory, reader->all_address, &slice, sizeof(slice)) ||
	    slice.length > slice.capacity || slice.length <= reader->entries_read ||
	    (!reader->layout.size && !find_layout(reader)))
		return;
	size_t count = MIN(slice.length, MOST_TASKS) - reader->entries_read;
	g_autofree uint64_t *addresses = g_new(uint64_t, count + 1);
	if (!target_memory_read(memory, slice.entries + reader->entries_read * sizeof(*addresses),
				addresses, count * sizeof(*addresses)) ||
	    !target_memory_read(memory, reader->all_address, &later, sizeof(later)) ||
	    later.entries != slice.entries)
		return;
	reader->scene->has_too_many = slice.length > MOST_TASKS;
	count -= count && !addresses[count - 1];
	reader->entries_read += count;
	insert(reader->all, addresses, count);
}

static bool may_have_run_unseen(const struct goroutines *reader, const struct goroutine *goroutine)
{
	size_t index = goroutine - (const struct goroutine *)reader->all->data;
	return (!reader->layout.runs || goroutine->seen.reason == reader->coroutine_reason ||
		(index + reader->readings) % AUDIT_PERIOD == 0) &&
	       is_parked(goroutine);
}

/* Compares as many from @first on as one read brings, and returns the next. */
static struct goroutine *sweep_batch(struct goroutines *reader, struct goroutine *first,
				     const struct goroutine *end)
{
	const size_t size = reader->layout.size;
	struct memory_piece pieces[BATCH_PIECES];
	size_t count = 0, used = 0;
	struct goroutine *last = first;
	for (; last < end && count < BATCH_PIECES && used + LARGEST_GAP + GO_G_ROOM <= BATCH_BYTES;
	     last++) {
		uint64_t step = count ? last->address - last[-1].address : UINT64_MAX;
		if (step > LARGEST_GAP) {
			pieces[count++] =
				(struct memory_piece){ last->address,
						       .to = reader->buffer->data + used };
			step = size;
		}
		pieces[count - 1].size += step;
		used += step;
	}
	scattered_read(reader->scene->process, pieces, count);

	const struct memory_piece *piece = pieces;
	for (struct goroutine *each = first; each < last; each++) {
		piece += each > first && each->address - each[-1].address > LARGEST_GAP;
		const uint8_t *g = (const uint8_t *)piece->to + (each->address - piece->address);
		struct g_record record =
			piece->is_read ? record_of(&reader->layout, g) : (struct g_record){ 0 };
		if (is_same(&record, &each->seen) && !may_have_run_unseen(reader, each))
			continue;
		/* Even one that runs now: the next look decides, or busy ones would count less. */
		each->seen = record;
		g_ptr_array_add(reader->due, each);
	}
	return last;
}

static bool has_stack(const struct g_record *record)
{
	return record->stack_low <= record->sp && record->sp < record->stack_high;
}

static struct memory_piece stack_piece(const struct goroutines *reader, const struct g_record *seen)
{
	uint64_t limit = CLAMP((uint64_t)reader->scene->max_depth * STACK_BYTES_FOR_A_FRAME,
			       SMALLEST_STACK_LIMIT, LARGEST_STACK_LIMIT);
	if (!has_stack(seen))
		return (struct memory_piece){ 0 };
	uint64_t start = seen->sp - MIN(seen->sp - seen->stack_low, STACK_SLACK);
	return (struct memory_piece){ start, .size = MIN(seen->stack_high - start, limit) };
}

static struct task_group *find_group(struct goroutines *reader, const struct goroutine *goroutine,
				     struct stack *stack)
{
	const struct g_record *seen = &goroutine->seen;
	const char *reason =
		seen->reason < GO_WAIT_REASONS ? reader->layout.reasons[seen->reason] : "";
	bool is_runnable = seen->status == G_RUNNABLE || seen->status == G_PREEMPTED;
	return task_groups_find(reader->scene->groups, stack, is_runnable, *reason ? reason : NULL);
}

static bool is_still_as_seen(struct goroutines *reader, const struct goroutine *goroutine)
{
	uint8_t g[GO_G_ROOM];
	if (!target_memory_read(reader->program.memory, goroutine->address, g, reader->layout.size))
		return false;
	struct g_record record = record_of(&reader->layout, g);
	return is_same(&record, &goroutine->seen);
}

/* @pieces are its g, its stack, and its g again. False where it must be read again. */
static bool take_copy(struct goroutines *reader, struct goroutine *goroutine,
		      const struct memory_piece pieces[3])
{
	task_move(&goroutine->group, NULL);
	if (!pieces[0].is_read || !pieces[2].is_read)
		return true;
	struct g_record before = record_of(&reader->layout, pieces[0].to);
	struct g_record *seen = &goroutine->seen;
	*seen = record_of(&reader->layout, pieces[2].to);
	/* The first look decides whether it runs. If later ones did too, busy ones would count
	 * less. */
	if (!is_parked(goroutine))
		return !reader->tries || seen->status == G_DEAD;
	struct memory_piece needed = stack_piece(reader, seen);
	bool is_copied = seen->sp >= pieces[1].address &&
			 needed.address + needed.size == pieces[1].address + pieces[1].size;
	if (!is_same(&before, seen) || !is_copied)
		return false;

	struct parked_stack parked = {
		.sp = seen->sp,
		.ip = seen->ip,
		.low = seen->stack_low,
		.high = seen->stack_high,
		.copy = { pieces[1].address, pieces[1].is_read ? pieces[1].size : 0, pieces[1].to },
	};
	g_autoptr(stack) stack = parked_stack_walk(&reader->walker, &parked);
	if (parked.has_left_copy && !is_still_as_seen(reader, goroutine))
		return false;
	if (stack)
		task_move(&goroutine->group,
			  find_group(reader, goroutine, g_steal_pointer(&stack)));
	return true;
}

/* Reads as many of the due from @first on as one read brings, and returns the next. */
static guint copy_batch(struct goroutines *reader, guint first)
{
	struct goroutine **due = (struct goroutine **)reader->due->pdata;
	struct memory_piece pieces[BATCH_PIECES];
	size_t count = 0, used = 0;
	guint last = first;
	for (; last < reader->due->len && count < BATCH_PIECES && used < BATCH_BYTES; last++) {
		struct memory_piece g = { due[last]->address, .size = reader->layout.size };
		pieces[count++] = g;
		pieces[count++] = stack_piece(reader, &due[last]->seen);
		pieces[count++] = g;
		used += 2 * g.size + pieces[count - 2].size;
	}
	uint8_t *room = g_byte_array_set_size(reader->buffer, MAX(used, BATCH_BYTES))->data;
	for (size_t i = 0; i < count; room += pieces[i++].size)
		pieces[i].to = room;
	scattered_read(reader->scene->process, pieces, count);
	for (guint i = first; i < last; i++)
		if (!take_copy(reader, due[i], &pieces[(size_t)(i - first) * 3]))
			g_ptr_array_add(reader->again, due[i]);
	return last;
}

/* Where time runs out in every reading, each gets its turn all the same. */
static void rotate_due(struct goroutines *reader)
{
	GPtrArray *due = reader->due;
	guint first = due->len ? g_random_int_range(0, (gint)due->len) : 0;
	for (guint i = 0; i < first; i++)
		g_ptr_array_add(due, due->pdata[i]);
	g_ptr_array_remove_range(due, 0, first);
}

static void put_off(struct goroutines *reader, struct goroutine *goroutine)
{
	if (!is_parked(goroutine))
		task_move(&goroutine->group, NULL);
	else if (!goroutine->group)
		task_move(&goroutine->group,
			  find_group(reader, goroutine, stack_new(NULL, 0, WALK_UNREADABLE)));
	/* So the next sweep finds it changed. */
	goroutine->seen.self = 0;
}

static void goroutines_read(void *data)
{
	struct goroutines *reader = data;
	if (!reader->all_address) {
		reader->scene->problem = "its Go runtime has no list of them that profd knows";
		return;
	}
	reader->readings++;
	read_new_entries(reader);
	if (!reader->all->len)
		return;
	struct goroutine *next = (void *)reader->all->data, *end = next + reader->all->len;
	while (next < end)
		next = sweep_batch(reader, next, end);
	rotate_due(reader);
	for (reader->tries = 0; reader->tries < TRIES; reader->tries++) {
		guint done = 0;
		while (done < reader->due->len &&
		       (reader->tries || task_scene_has_time(reader->scene)))
			done = copy_batch(reader, done);
		while (done < reader->due->len)
			put_off(reader, reader->due->pdata[done++]);
		GPtrArray *emptied = reader->due;
		g_ptr_array_set_size(emptied, 0);
		reader->due = reader->again;
		reader->again = emptied;
	}
	/* These switch faster than a stack can be copied. They count all the same. */
	for (guint i = 0; i < reader->due->len; i++) {
		struct goroutine *goroutine = reader->due->pdata[i];
		goroutine->seen = (struct g_record){ .id = goroutine->seen.id };
		task_move(&goroutine->group,
			  task_groups_find(reader->scene->groups,
					   stack_new(NULL, 0, WALK_UNREADABLE), true, NULL));
	}
	g_ptr_array_set_size(reader->due, 0);
}

static void goroutines_list(void *data, GArray *tasks)
{
	const GArray *all = ((struct goroutines *)data)->all;
	for (guint i = 0; i < all->len; i++) {
		const struct goroutine *each = &g_array_index(all, struct goroutine, i);
		if (each->group)
			g_array_append_val(
				tasks, ((struct listed_task){ each->group, .id = each->seen.id }));
	}
}

static void *goroutines_open(struct task_scene *scene)
{
	const struct address_space *space = &scene->process->space;
	for (guint i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = address_space_at(space, i);
		if (!mapping->image || image_facts(mapping->image)->problem ||
		    !image_go_table(mapping->image))
			continue;
		struct goroutines *reader = g_new(struct goroutines, 1);
		*reader = (struct goroutines){
			.scene = scene,
			.walker.scene = scene,
			.program = { mapping->image, mapping->bias, scene->process->memory },
			.all = g_array_new(FALSE, FALSE, sizeof(struct goroutine)),
			.due = g_ptr_array_new(),
			.again = g_ptr_array_new(),
			.buffer = g_byte_array_set_size(g_byte_array_new(), BATCH_BYTES),
		};
		reader->all_address = go_find_all_goroutines(&reader->program);
		return reader;
	}
	return NULL;
}

static void goroutines_free(void *data)
{
	struct goroutines *reader = data;
	g_array_unref(reader->all);
	g_ptr_array_unref(reader->due);
	g_ptr_array_unref(reader->again);
	g_byte_array_unref(reader->buffer);
	g_free(reader);
}

const struct task_reader_type goroutine_reader = {
	"goroutine",	 "goroutines",	  goroutines_open,
	goroutines_read, goroutines_list, goroutines_free,
};
