/* Reads the tasks of a real program through memory that the input changes, even during a reading.
 * The input chooses among the places that an undamaged reading has come by. */
#pragma once

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "stacks/target/image/image_store.h"
#include "stacks/task_set.h"
#include "tests/fuzz/fuzzer.h"

/* The build gives the whole path. */
#ifndef WORKLOADS
#define WORKLOADS "tests/workloads"
#endif

#define WORD sizeof(uint64_t)
#define MOST_CHANGES 16
#define READINGS 3

struct change {
	uint64_t address, value;
	/* It holds from this read on, for so many. */
	uint32_t first_read, reads;
};

struct damaged_memory {
	struct target_memory memory;
	struct process *process;
	struct stack_context context;
	struct notes notes;
	/* While they are being gathered: the addresses of the words that were read and are not 0.
	 */
	GHashTable *seen;
	GArray *words;
	struct change changes[MOST_CHANGES];
	uint32_t change_count, reads, undamaged_reads;
};

static inline size_t read_damaged(struct target_memory *memory, uint64_t address, void *to,
				  size_t size)
{
	struct damaged_memory *damaged = (struct damaged_memory *)memory;
	struct target_memory *live = &damaged->process->live_memory;
	size = live->read(live, address, to, size);
	damaged->reads++;
	/* Of a whole page, the reader goes on to confirm the words that count. */
	for (size_t at = 0; damaged->seen && size % SMALLEST_PAGE && at + WORD <= size;
	     at += WORD) {
		uint64_t word = address + at;
		if (memcmp((char *)to + at, &(uint64_t){ 0 }, WORD) != 0 &&
		    g_hash_table_add(damaged->seen, GSIZE_TO_POINTER(word)))
			g_array_append_val(damaged->words, word);
	}
	for (const struct change *change = damaged->changes;
	     change < damaged->changes + damaged->change_count; change++)
		if (size >= WORD && change->address - address <= size - WORD &&
		    damaged->reads - change->first_read < change->reads)
			memcpy((char *)to + (change->address - address), &change->value, WORD);
	return size;
}

static inline void ignore_note(struct notes *notes, const char *text)
{
}

/* Returns how many tasks the last reading has found. */
static inline guint read_tasks(struct damaged_memory *damaged)
{
	damaged->reads = 0;
	g_autoptr(GPtrArray) sets = task_sets_new();
	task_sets_find(sets, &damaged->context, damaged->process);
	g_assert(sets->len == 1);
	struct task_set *set = sets->pdata[0];
	set->scene.is_for_dump = damaged->change_count % 2 == 0;
	for (int i = 0; i < READINGS; i++)
		task_set_read(set, damaged->change_count % 4 == 3 ? 0 : SECOND);

	g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(struct listed_task));
	set->type->list(set->reader, listed);
	for (guint i = 0; i < listed->len; i++) {
		struct listed_task *task = &g_array_index(listed, struct listed_task, i);
		g_assert(task->group->members-- > 0);
		g_assert(!task->name || g_utf8_validate(task->name, -1, NULL));
		g_free(task->name);
		g_free(task->awaited);
	}
	g_autoptr(GList) groups = g_hash_table_get_keys(set->scene.groups);
	for (const GList *each = groups; each; each = each->next) {
		const struct task_group *group = each->data;
		g_assert(!group->members);
		g_assert(!group->reason || g_utf8_validate(group->reason, -1, NULL));
		g_assert(group->stack->depth || group->stack->end != WALK_REACHED_ROOT);
	}
	managed_store_age(damaged->context.managed);
	return listed->len;
}

static inline void end_with_parent(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* It is stopped once it has printed "ready". */
static inline pid_t start_stopped(const char *const *command)
{
	GPid pid;
	int input, output;
	g_assert(g_spawn_async_with_pipes(NULL, (char **)command, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
					  end_with_parent, NULL, &pid, &input, &output, NULL,
					  NULL));
	FILE *lines = fdopen(output, "r");
	char line[256];
	do
		g_assert(fgets(line, sizeof(line), lines));
	while (!g_str_has_prefix(line, "ready"));
	g_assert(kill(pid, SIGSTOP) == 0 && waitpid(pid, NULL, WUNTRACED) == pid);
	fclose(lines);
	return pid;
}

/* The program has at least @fewest_tasks. It lives as long as the fuzzer. */
static inline struct damaged_memory *damaged_memory_new(const char *const *command,
							guint fewest_tasks)
{
	static pid_t pid;
	static const struct scope scope = { .pids = &pid, .pid_count = 1 };
	pid = start_stopped(command);
	struct damaged_memory *damaged = g_new(struct damaged_memory, 1);
	*damaged = (struct damaged_memory){
		.memory.read = read_damaged,
		.context = { .max_depth = 32,
			     .processes = process_table_new(&scope, image_store_new(NULL)),
			     .notes = &damaged->notes },
		.notes.take = ignore_note,
		.seen = g_hash_table_new(NULL, NULL),
		.words = g_array_new(FALSE, FALSE, WORD),
	};
	stack_context_init(&damaged->context);
	damaged->process = process_table_thread(damaged->context.processes, pid, pid)->process;
	damaged->process->memory = &damaged->memory;
	g_assert(read_tasks(damaged) >= fewest_tasks);
	damaged->undamaged_reads = damaged->reads;
	g_clear_pointer(&damaged->seen, g_hash_table_unref);
	return damaged;
}

static inline uint64_t choose_word(const struct damaged_memory *damaged, struct fuzz_input *input)
{
	return g_array_index(damaged->words, uint64_t, fuzz_number(input, 2) % damaged->words->len);
}

static inline uint64_t choose_value(struct damaged_memory *damaged, uint64_t address, unsigned how,
				    struct fuzz_input *input)
{
	uint64_t value = 0;
	target_memory_word(&damaged->process->live_memory,
			   how == 1 ? choose_word(damaged, input) : address, &value);
	return how == 0	  ? value + (int8_t)fuzz_number(input, 1)
	       : how == 1 ? value
	       : how == 2 ? choose_word(damaged, input)
			  : fuzz_number(input, fuzz_number(input, 1) % (WORD + 1));
}

static inline void read_damaged_tasks(struct damaged_memory *damaged, struct fuzz_input input)
{
	for (damaged->change_count = 0; input.size && damaged->change_count < MOST_CHANGES;) {
		unsigned how = fuzz_number(&input, 1);
		struct change change = { choose_word(damaged, &input), .reads = UINT32_MAX / 2 };
		change.value = choose_value(damaged, change.address, how & 3, &input);
		if (how & 4)
			change.first_read = fuzz_number(&input, 2) % damaged->undamaged_reads;
		if (how & 4 && how & 8)
			change.reads = 1 + (how >> 4);
		damaged->changes[damaged->change_count++] = change;
	}
	read_tasks(damaged);
}
