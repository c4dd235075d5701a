/* An isolate's constructor takes its number from the count, by an atomic addition. Without symbols,
 * the calls from an exported function lead to that instruction. */
#include "stacks/runtimes/v8/isolate_count.h"

#include "arch/flow.h"
#include "arch/v8_code.h"
#include "stacks/target/image/elf_symbols.h"

#define COUNT_SYMBOL "_ZN2v88internal12_GLOBAL__N_1L15isolate_counterE"
/* Up to Node.js 22. */
#define OLD_COUNT_SYMBOL "_ZN2v88internal12_GLOBAL__N_115isolate_counterE"
#define DEEPEST_CALL 3
#define MOST_INSTRUCTIONS 8192

/* A build that exports the constructor calls it through a table. */
static const char *const entries[] = { "_ZN2v88internal7IsolateC1EPNS0_12IsolateGroupE",
				       "_ZN2v87Isolate8AllocateERKNS_12IsolateGroupE" };

struct search {
	const struct elf_file *file;
	uint32_t instructions_left;
	uint64_t found;
	bool is_ambiguous;
};

/* Takes no branch, and enters calls down to @depth. */
// NOLINTNEXTLINE(misc-no-recursion)
static void follow(struct search *search, uint64_t address, unsigned depth)
{
	uint8_t code[LONGEST_INSTRUCTION];
	while (search->instructions_left &&
	       elf_file_read(search->file, (struct file_address){ address }, code, sizeof(code))) {
		search->instructions_left--;
		struct flow flow = flow_decode(code, sizeof(code));
		if (flow.kind >= FLOW_RETURNS)
			return;
		address += flow.size;
		int32_t distance = v8_counter_distance(code, flow.size);
		if (distance) {
			search->is_ambiguous |=
				search->found && search->found != address + distance;
			search->found = address + distance;
		}
		if (flow.kind == FLOW_CALLS && flow.distance && depth)
			follow(search, address + flow.distance, depth - 1);
		address += flow.kind == FLOW_JUMPS ? flow.distance : 0;
	}
}

struct range v8_find_isolate_count(const struct elf_file *file)
{
	Elf64_Sym symbol;
	if (elf_file_find_symbol(file, COUNT_SYMBOL, &symbol) ||
	    elf_file_find_symbol(file, OLD_COUNT_SYMBOL, &symbol))
		return (struct range){ symbol.st_value, .size = symbol.st_size };
	if (!elf_file_find_export(file, entries[0], &symbol) &&
	    !elf_file_find_export(file, entries[1], &symbol))
		return (struct range){ 0 };
	/* The constructor's callees have counts of their own, so the nearest one holds. */
	struct search search = { file, .instructions_left = MOST_INSTRUCTIONS };
	for (unsigned depth = 0; depth <= DEEPEST_CALL && !search.found; depth++)
		follow(&search, symbol.st_value, depth);
	bool is_sure = search.found && !search.is_ambiguous && search.instructions_left;
	return (struct range){ search.found, .size = is_sure ? sizeof(uint32_t) : 0 };
}
