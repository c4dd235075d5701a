/* Both ends of the questions about compiled code. Neither trusts the other. */
#include "stacks/runtimes/jit/closed_code.h"

#include "base/clock.h"
#include "stacks/runtimes/jit/target_code.h"
#include "stacks/target/closed_memory.h"

enum subject { ABOUT_TRAITS, ABOUT_FUNCTION, ABOUT_EPILOGUE, ABOUT_PROLOGUE };

struct code_question {
	uint64_t ip;
	/* The function's bounds; the size is 0 where they are unknown. */
	uint64_t start;
	uint32_t size;
	uint16_t subject;
	uint8_t is_caller, calls_have_frames;
};

unsigned code_site_traits(const struct code *code, const struct cursor *cursor)
{
	size_t available;
	struct call call;
	if (!code->bytes(code->data, cursor_address(cursor), &available))
		return 0;
	if (cursor->is_caller && code_resumes_interpreter(code, cursor->ip))
		return SITE_IS_READABLE | SITE_RESUMES_INTERPRETER;
	if (cursor->is_caller && code_call_before(code, cursor->ip, &call))
		return SITE_IS_READABLE | SITE_FOLLOWS_CALL;
	return SITE_IS_READABLE;
}

struct derived_rule code_rule_from_site(const struct code *code, const struct cursor *cursor)
{
	struct call call;
	/* From a caller's call, not from behind it: the search knows that it may never return. */
	bool has_call = cursor->is_caller && code_call_before(code, cursor->ip, &call);
	return code_rule_from_epilogue(code, has_call ? call.address : cursor->ip);
}

static bool ask(struct process *process, enum subject subject, const struct jit_code *code,
		const struct cursor *cursor, void *answer, size_t size)
{
	struct code_question question = { cursor->ip, code ? code->start : 0, code ? code->size : 0,
					  subject, .is_caller = cursor->is_caller };
	return closed_memory_ask(process, READER_CODE, &question, sizeof(question),
				 (struct memory_range){ 0 }, answer, size) == (ssize_t)size;
}

/* The kinds that instructions give. Others would lead a walk off its stack. */
static bool is_sound(struct rule rule)
{
	return rule.kind <= RULE_CFA_FROM_FP || rule.kind == RULE_LARGE_FRAME;
}

unsigned closed_code_traits(struct process *process, const struct jit_code *code,
			    const struct cursor *cursor)
{
	uint8_t traits;
	return ask(process, ABOUT_TRAITS, code, cursor, &traits, sizeof(traits)) ? traits : 0;
}

bool closed_code_search_forwards(struct process *process, const struct jit_code *code,
				 const struct cursor *cursor, struct derived_rule *found)
{
	struct rule rules[2];
	if (!ask(process, ABOUT_EPILOGUE, code, cursor, rules, sizeof(rules)) ||
	    !is_sound(rules[0]) || !is_sound(rules[1]))
		return false;
	*found = (struct derived_rule){ .rule = rules[0], .tail_call = rules[1] };
	return true;
}

bool closed_code_search_backwards(struct process *process, const struct jit_code *code,
				  const struct cursor *cursor, struct rule *found)
{
	struct rule rule;
	if (!ask(process, ABOUT_PROLOGUE, code, cursor, &rule, sizeof(rule)) || !is_sound(rule))
		return false;
	*found = rule;
	return true;
}

static size_t size_of_rules(const struct function_rules *rules)
{
	return sizeof(*rules) + (size_t)rules->count * sizeof(*rules->spans);
}

bool closed_code_are_sound_rules(const struct function_rules *rules, size_t size,
				 uint32_t code_size)
{
	if (size < sizeof(*rules) || size != size_of_rules(rules) || !rules->count ||
	    rules->size != code_size || !is_sound(rules->body) || rules->spans[0].offset)
		return false;
	for (uint32_t i = 0; i < rules->count; i++) {
		uint32_t end = i + 1 < rules->count ? rules->spans[i + 1].offset : code_size;
		if (rules->spans[i].offset >= end || !is_sound(rules->spans[i].rule))
			return false;
	}
	return true;
}

struct function_rules *closed_code_function_rules(struct process *process,
						  const struct jit_code *code,
						  bool calls_have_frames)
{
	struct code_question question = { .start = code->start,
					  .size = code->size,
					  .subject = ABOUT_FUNCTION,
					  .calls_have_frames = calls_have_frames };
	size_t room = MIN(sizeof(struct function_rules) + code->size * sizeof(struct rule_span),
			  READER_MESSAGE_SIZE);
	g_autofree struct function_rules *rules = g_malloc(room);
	ssize_t size = closed_memory_ask(process, READER_CODE, &question, sizeof(question),
					 (struct memory_range){ 0 }, rules, room);
	return size > 0 && closed_code_are_sound_rules(rules, size, code->size)
		       ? g_memdup2(rules, size)
		       : NULL;
}

struct reading {
	struct code_question question;
	struct target_code *target;
	uint64_t time;
};

static const uint8_t *read_bytes(void *data, uint64_t address, size_t *available)
{
	const struct reading *reading = data;
	const struct code_question *question = &reading->question;
	if (question->size && address - question->start >= question->size)
		return NULL;
	return target_code_at(reading->target, address, reading->time, available);
}

static struct rule no_known_rule(void *data, uint64_t address)
{
	return (struct rule){ .kind = RULE_NONE };
}

static size_t give(void *answer, const void *data, size_t size)
{
	memcpy(answer, data, size);
	return size;
}

static size_t give_function_rules(const struct reading *reading, void *answer)
{
	const struct code_question *question = &reading->question;
	if (!question->size || question->size > LARGEST_FOLLOWED_FUNCTION)
		return 0;
	g_autofree uint8_t *bytes = g_malloc(question->size);
	if (!target_code_read(reading->target, question->start, bytes, question->size))
		return 0;
	g_autofree struct function_rules *rules =
		function_rules_derive(bytes, question->size, question->calls_have_frames);
	/* Where too many would not fit, the searches serve, as they do in a function too large. */
	if (size_of_rules(rules) > READER_MESSAGE_SIZE) {
		rules->count = 1;
		rules->spans[0].rule = (struct rule){ .kind = RULE_NONE };
	}
	return give(answer, rules, size_of_rules(rules));
}

size_t closed_code_answer(struct target_code *target, const void *question, size_t size,
			  void *answer)
{
	struct reading reading = { .target = target, .time = clock_now() };
	if (size != sizeof(reading.question))
		return 0;
	memcpy(&reading.question, question, size);
	const struct code code = { read_bytes, no_known_rule, &reading };
	const struct cursor cursor = { .ip = reading.question.ip,
				       .is_caller = reading.question.is_caller };
	switch (reading.question.subject) {
	case ABOUT_TRAITS:
		return give(answer, &(uint8_t){ code_site_traits(&code, &cursor) }, 1);
	case ABOUT_FUNCTION:
		return give_function_rules(&reading, answer);
	case ABOUT_EPILOGUE: {
		struct derived_rule found = code_rule_from_site(&code, &cursor);
		const struct rule rules[] = { found.rule, found.tail_call };
		return give(answer, rules, sizeof(rules));
	}
	case ABOUT_PROLOGUE: {
		struct rule rule = code_rule_from_nearest_prologue(&code, cursor_address(&cursor));
		return give(answer, &rule, sizeof(rule));
	}
	default:
		return 0;
	}
}
