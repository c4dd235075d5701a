/* Without flags, only safepoints have records: calls, and the polls in loops. The next of those by
 * address is often far away. But most of the calls are traps, which lie in cold code at the end and
 * describe the check that jumps to them. So a check in hot code has its trap's record, and an
 * instruction takes the record that is fewest instructions away as control flows. */
#include "stacks/runtimes/hotspot/nearest.h"

#include "arch/flow.h"

/* In instructions. */
#define FARTHEST_AHEAD 256
#define FARTHEST_BACK 32
#define LONGEST_LOOP 96
#define LONGEST_TRAP 24
/* In bytes. A shorter jump is more often a loop's exit than the way to a trap. */
#define SHORTEST_JUMP_TO_TRAP 128
#define LONGEST_DECODING 1024
#define MOST_NULL_CHECKS 1024

struct search {
	const struct hotspot *jvm;
	const struct nmethod *nmethod;
	const GArray *records;
	/* Instructions that may fault, and where each then goes on. */
	struct null_check {
		uint32_t position, trap;
	} null_checks[MOST_NULL_CHECKS];
	uint32_t null_check_count;
};

/* The table starts with its length. */
static void read_null_checks(struct search *search)
{
	uint64_t table = search->nmethod->parts[NMETHOD_NULL_CHECKS];
	size_t room = nmethod_part_size(search->nmethod, NMETHOD_NULL_CHECKS);
	uint64_t count = room ? hotspot_field(search->jvm, table, sizeof(uint32_t)) : 0;
	count = MIN(count, MOST_NULL_CHECKS);
	size_t size = count * sizeof(struct null_check);
	bool is_read = count && size < room &&
		       target_memory_read(search->jvm->target->memory, table + sizeof(uint32_t),
					  search->null_checks, size);
	search->null_check_count = is_read ? count : 0;
}

static struct flow decode(const struct search *search, int64_t position)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	int64_t left = (int64_t)nmethod_part_size(search->nmethod, NMETHOD_CODE) - position;
	struct target_memory *memory = search->jvm->target->memory;
	if (position < 0 || left <= 0)
		return (struct flow){ .kind = FLOW_UNKNOWN };
	return flow_decode(bytes,
			   memory->read(memory, search->nmethod->parts[NMETHOD_CODE] + position,
					bytes, MIN((size_t)left, sizeof(bytes))));
}

static const struct pc_record *record_at(const struct search *search, int64_t position)
{
	const struct pc_record *record = pc_records_from(search->records, position);
	return record && record->position == position ? record : NULL;
}

/* That of the call which the code at @position is sure to come to. */
static const struct pc_record *trap_record(const struct search *search, int64_t position)
{
	for (unsigned i = 0; i < LONGEST_TRAP; i++) {
		struct flow flow = decode(search, position);
		position += flow.size;
		const struct pc_record *record =
			flow.kind == FLOW_CALLS ? record_at(search, position) : NULL;
		if (record || flow.kind >= FLOW_MAY_JUMP)
			return record;
		position += flow.kind == FLOW_JUMPS ? flow.distance : 0;
	}
	return NULL;
}

static const struct pc_record *own_record(const struct search *search, int64_t position,
					  struct flow flow)
{
	const struct pc_record *record = record_at(search, position);
	for (uint32_t i = 0; !record && i < search->null_check_count; i++)
		if (search->null_checks[i].position == position)
			return trap_record(search, search->null_checks[i].trap);
	if (!record && flow.kind == FLOW_CALLS)
		return record_at(search, position + flow.size);
	if (!record && flow.kind == FLOW_MAY_JUMP && flow.distance >= SHORTEST_JUMP_TO_TRAP)
		return trap_record(search, position + flow.size + flow.distance);
	return record;
}

/* A record, the position of the instruction that has it, and how many lie between. */
struct finding {
	const struct pc_record *record;
	int64_t position;
	unsigned distance;
};

/* Goes once round each loop that it comes to. */
static struct finding look_ahead(const struct search *search, int64_t position)
{
	int64_t start = position, last_loop_end = 0;
	for (unsigned distance = 0; distance < FARTHEST_AHEAD; distance++) {
		struct flow flow = decode(search, position);
		const struct pc_record *record = own_record(search, position, flow);
		if (record || flow.kind == FLOW_RETURNS)
			return (struct finding){ record, position, distance };
		if (flow.kind == FLOW_UNKNOWN)
			break;
		position += flow.size;
		bool loops =
			flow.kind == FLOW_MAY_JUMP && flow.distance < 0 && position > last_loop_end;
		last_loop_end = loops ? position : last_loop_end;
		position += loops || flow.kind == FLOW_JUMPS ? flow.distance : 0;
	}
	return (struct finding){ pc_records_from(search->records, start), -1, FARTHEST_AHEAD };
}

/* Among the @count instructions that run straight into @position. Decoding can only go forward,
 * from the record before. */
static struct finding look_back(const struct search *search, int64_t position, unsigned count)
{
	const struct pc_record *first = (const struct pc_record *)search->records->data;
	const struct pc_record *next =
		pc_records_from(search->records, position) ?: first + search->records->len;
	int64_t at = next > first ? next[-1].position : MAX(search->nmethod->prologue, 0);
	if (position - at > LONGEST_DECODING)
		return (struct finding){ 0 };
	struct flow flows[FARTHEST_BACK];
	unsigned total = 0;
	while (at < position) {
		struct flow flow = flows[total++ % FARTHEST_BACK] = decode(search, at);
		if (!flow.size)
			return (struct finding){ 0 };
		at += flow.size;
	}
	for (count = at == position ? MIN(MIN(count, total), FARTHEST_BACK) : 0; count; count--) {
		struct flow flow = flows[--total % FARTHEST_BACK];
		if (flow.kind == FLOW_JUMPS || flow.kind >= FLOW_RETURNS)
			break;
		at -= flow.size;
		const struct pc_record *record = own_record(search, at, flow);
		if (record)
			return (struct finding){ .record = record, .position = at };
	}
	return (struct finding){ 0 };
}

/* Whether a loop holds @position and @inside, but not the earlier position @outside. */
static bool is_loop_between(const struct search *search, int64_t position, int64_t inside,
			    int64_t outside)
{
	int64_t end = position;
	for (unsigned i = 0; i < LONGEST_LOOP; i++) {
		struct flow flow = decode(search, end);
		if (flow.kind >= FLOW_RETURNS)
			break;
		end += flow.size;
		int64_t start = end + flow.distance;
		if ((flow.kind == FLOW_JUMPS || flow.kind == FLOW_MAY_JUMP) && outside < start &&
		    start <= MIN(position, inside) && inside < end)
			return true;
	}
	return false;
}

const struct pc_record *nmethod_nearest_record(const struct hotspot *jvm,
					       const struct nmethod *nmethod, const GArray *records,
					       uint32_t position)
{
	if (!records->len)
		return NULL;
	struct search search;
	search.jvm = jvm;
	search.nmethod = nmethod;
	search.records = records;
	read_null_checks(&search);
	struct finding ahead = look_ahead(&search, position);
	/* Against the JVM's full records, one ahead is as good as one that is half as far back. */
	struct finding back = look_back(&search, position, ahead.distance / 2 + 1);
	return back.record && !is_loop_between(&search, position, ahead.position, back.position)
		       ? back.record
		       : ahead.record;
}
