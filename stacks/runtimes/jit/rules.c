/* The ways to a rule, from the surest to the boldest. */
#include "stacks/runtimes/jit/rules.h"

#include "arch/step.h"
#include "base/clock.h"
#include "stacks/runtimes/jit/closed_code.h"
#include "stacks/runtimes/jit/target_code.h"
#include "stacks/target/closed_memory.h"
#include "stacks/target/image/image.h"

/* Code that nobody tells of may be replaced unseen, so what was found in it soon expires. */
#define SEARCH_LIFE (5 * SECOND)
#define MOST_SEARCHES 65536

/* What following the instructions around one address has found. */
struct search {
	struct derived_rule forwards;
	struct rule backwards;
	bool has_looked_forwards, has_looked_backwards;
	/* What a reader has said of it as a return address, if that was a yes. */
	uint8_t traits;
};

struct question {
	struct jit_process *jit;
	const struct cursor *cursor;
	uint64_t address;
	bool has_file;
	/* NULL where nothing tells of the code there. */
	struct jit_code *code;
};

static const uint8_t *bytes_in_file(struct process *process, uint64_t address, size_t *available)
{
	struct frame frame;
	if (!process_locate(process, (struct process_address){ address }, &frame) || !frame.image ||
	    image_facts(frame.image)->problem)
		return NULL;
	return image_code(frame.image, (struct file_address){ frame.offset }, available);
}

/* Known code is read only within its bounds, so that no search runs on into the next function. */
static const uint8_t *bytes_for_question(void *data, uint64_t address, size_t *available)
{
	const struct question *question = data;
	struct jit_process *jit = question->jit;
	const struct jit_code *code = question->code;
	if (code && address - code->start >= code->size)
		return NULL;
	if (!code || !code->bytes)
		return bytes_in_file(jit->process, address, available)
			       ?: target_code_at(jit->target, address, jit->now, available);
	*available = jit_code_end(code) - address;
	return code->bytes + (address - code->start);
}

static struct rule no_known_rule(void *data, uint64_t address)
{
	return (struct rule){ .kind = RULE_NONE };
}

static struct code instructions(struct question *question)
{
	return (struct code){ bytes_for_question, no_known_rule, question };
}

static bool always_has_frames(const struct question *question)
{
	return question->jit->dialect.frame_pointers == FRAME_POINTERS_ALWAYS;
}

/* Whether only a reader has the instructions. */
static bool is_closed(struct question *question)
{
	size_t available;
	return closed_memory_needs_reader(question->jit->process) &&
	       !bytes_for_question(question, question->address, &available);
}

static void fetch_bytes(struct jit_process *jit, struct jit_code *code)
{
	size_t available;
	const uint8_t *in_file = bytes_in_file(jit->process, code->start, &available);
	code->bytes = g_malloc(code->size);
	if (in_file && available >= code->size)
		memcpy(code->bytes, in_file, code->size);
	else if (!target_code_read(jit->target, code->start, code->bytes, code->size))
		g_clear_pointer(&code->bytes, g_free);
}

static const struct function_rules *function_rules(struct question *question)
{
	struct jit_code *code = question->code;
	if (!code || code->size > LARGEST_FOLLOWED_FUNCTION)
		return NULL;
	if (!code->rules && is_closed(question))
		code->rules = closed_code_function_rules(question->jit->process, code,
							 always_has_frames(question));
	else if (!code->rules && !code->bytes)
		fetch_bytes(question->jit, code);
	if (!code->rules && code->bytes)
		code->rules =
			function_rules_derive(code->bytes, code->size, always_has_frames(question));
	return code->rules;
}

/* A name may come later than the first samples, which cannot wait for it. */
static struct jit_code *find_code(struct jit_process *jit, uint64_t address)
{
	struct jit_code *code = jit_process_find(jit, address);
	if (code && code->is_freed)
		return NULL;
	if (code || !jit->dialect.find_precompiled)
		return code;
	if (jit->precompiled_stamp != jit->process->space.stamp)
		g_clear_pointer(&jit->precompiled, code_map_free);
	jit->precompiled = jit->precompiled ?: code_map_new(NULL);
	jit->precompiled_stamp = jit->process->space.stamp;
	if ((code = code_map_find(jit->precompiled, address)))
		return code;
	uint64_t offset;
	uint32_t lead = 0;
	int fd = target_code_file(jit->target, address, &offset);
	uint32_t size = fd < 0 ? 0 : jit->dialect.find_precompiled(fd, offset, &lead);
	if ((code = jit_code_new(address - lead, size, 0)))
		code_map_add(jit->precompiled, code);
	return code_map_find(jit->precompiled, address);
}

static struct search *search(struct question *question)
{
	struct jit_process *jit = question->jit;
	if (!jit->searches)
		jit->searches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (g_hash_table_size(jit->searches) >= MOST_SEARCHES ||
	    jit->now > jit->searches_time + SEARCH_LIFE ||
	    jit->process->space.stamp > jit->searches_time) {
		g_hash_table_remove_all(jit->searches);
		jit->searches_time = MAX(jit->now, jit->process->space.stamp);
	}
	struct search *found =
		g_hash_table_lookup(jit->searches, GSIZE_TO_POINTER(question->address));
	if (!found) {
		found = g_new0(struct search, 1);
		g_hash_table_insert(jit->searches, GSIZE_TO_POINTER(question->address), found);
	}
	return found;
}

static const struct derived_rule *search_forwards(struct question *question)
{
	struct search *found = search(question);
	struct code code = instructions(question);
	if (!found->has_looked_forwards && is_closed(question)) {
		found->has_looked_forwards = closed_code_search_forwards(
			question->jit->process, question->code, question->cursor, &found->forwards);
	} else if (!found->has_looked_forwards) {
		found->forwards = code_rule_from_site(&code, question->cursor);
		found->has_looked_forwards = true;
	}
	return &found->forwards;
}

static unsigned site_traits(struct question *question)
{
	const struct cursor *cursor = question->cursor;
	struct code code = instructions(question);
	if (!is_closed(question))
		return code_site_traits(&code, cursor);
	struct search *found = search(question);
	if (found->traits)
		return cursor->is_caller ? found->traits : SITE_IS_READABLE;
	unsigned traits = closed_code_traits(question->jit->process, question->code, cursor);
	found->traits = traits > SITE_IS_READABLE ? traits : 0;
	return traits;
}

static void by_runtime(struct question *question, struct proposal *proposal)
{
	const struct jit_code *code = question->code;
	bool is_caller = question->cursor->is_caller;
	proposal->is_certain = true;
	if (is_caller && always_has_frames(question))
		proposal->rule = frame_pointer_rule();
	else if (code && code->fixed_rule.kind)
		*proposal = (struct proposal){ code->fixed_rule, code->start, jit_code_end(code),
					       .is_certain = true };
	else if (is_caller && site_traits(question) & SITE_RESUMES_INTERPRETER)
		proposal->rule = saved_sp_rule();
}

static void by_prologue(struct question *question, struct proposal *proposal)
{
	const struct function_rules *rules = function_rules(question);
	if (!rules)
		return;
	uint64_t first = question->code->start;
	uint32_t start, end;
	struct rule rule = function_rules_find(rules, question->address - first, &start, &end);
	*proposal = (struct proposal){ rule, first + start, first + end, .is_certain = false };
}

/* A caller has a frame, so a way out that finds none has strayed past a call that never returns. */
static struct rule unless_strayed(const struct question *question, struct rule rule)
{
	return question->cursor->is_caller && rule_has_no_frame(rule)
		       ? (struct rule){ .kind = RULE_NONE }
		       : rule;
}

static void by_epilogue(struct question *question, struct proposal *proposal)
{
	proposal->rule = unless_strayed(question, search_forwards(question)->rule);
}

static void by_body(struct question *question, struct proposal *proposal)
{
	const struct function_rules *rules = function_rules(question);
	if (rules)
		proposal->rule = rules->body;
}

static void by_tail_call(struct question *question, struct proposal *proposal)
{
	proposal->rule = unless_strayed(question, search_forwards(question)->tail_call);
}

static void by_nearest_prologue(struct question *question, struct proposal *proposal)
{
	if (question->has_file || always_has_frames(question))
		return;
	struct search *found = search(question);
	struct code code = instructions(question);
	if (!found->has_looked_backwards && is_closed(question)) {
		found->has_looked_backwards =
			closed_code_search_backwards(question->jit->process, question->code,
						     question->cursor, &found->backwards);
	} else if (!found->has_looked_backwards) {
		found->backwards = code_rule_from_nearest_prologue(&code, question->address);
		found->has_looked_backwards = true;
	}
	proposal->rule = found->backwards;
}

/* Without the instructions, nothing shows that a function of an unknown runtime has a frame, or
 * that the innermost one has set its own up. The frame pointer could then skip a caller. */
static void by_frame_pointer(struct question *question, struct proposal *proposal)
{
	bool is_readable = site_traits(question) & SITE_IS_READABLE;
	proposal->is_certain = always_has_frames(question);
	proposal->may_lack_frame = !is_readable;
	bool may_guess = question->jit->dialect.frame_pointers == FRAME_POINTERS_PERHAPS;
	if (proposal->is_certain || (may_guess && !question->has_file && is_readable))
		proposal->rule = frame_pointer_rule();
}

bool jit_rules_propose(struct jit_process *jit, const struct cursor *cursor, bool has_file,
		       unsigned *turn, struct proposal *proposal)
{
	static void (*const ways[])(struct question *, struct proposal *) = {
		by_runtime,   by_prologue,	   by_epilogue,	     by_body,
		by_tail_call, by_nearest_prologue, by_frame_pointer,
	};
	uint64_t address = cursor_address(cursor);
	struct question question = { jit, cursor, address, has_file, find_code(jit, address) };
	if (has_file && !question.code && !always_has_frames(&question))
		return false;
	while (*turn < G_N_ELEMENTS(ways)) {
		*proposal = (struct proposal){ .start = address, .end = address + 1 };
		ways[(*turn)++](&question, proposal);
		if (proposal->rule.kind)
			return true;
	}
	return false;
}

bool jit_rules_may_return_to(struct jit_process *jit, uint64_t ip)
{
	const struct cursor cursor = { .ip = ip, .is_caller = true };
	struct question question = { jit, &cursor, ip - 1, .code = find_code(jit, ip - 1) };
	function_rules(&question);
	/* Code that cannot be read may hold a call. */
	return site_traits(&question) != SITE_IS_READABLE;
}
