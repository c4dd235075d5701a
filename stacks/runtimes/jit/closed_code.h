/* What a walk must know of compiled code that only a reader can see
 * (stacks/target/closed_memory.h). The answers are rules, and yes or no; the instructions stay with
 * the reader. */
#pragma once

#include "stacks/runtimes/jit/code.h"
#include "stacks/target/process.h"

/* A return address, or an interrupted instruction, by the instructions around it. */
enum site_trait {
	SITE_IS_READABLE = 1 << 0,
	SITE_FOLLOWS_CALL = 1 << 1,
	SITE_RESUMES_INTERPRETER = 1 << 2,
};

/* These two also serve code that is not closed. The first gives a set of enum site_trait. */
unsigned code_site_traits(const struct code *code, const struct cursor *cursor);
struct derived_rule code_rule_from_site(const struct code *code, const struct cursor *cursor);

/* Each asks @process's reader, and gives 0, NULL or false without a sound answer. The reader stays
 * within @code, unless that is NULL. */
unsigned closed_code_traits(struct process *process, const struct jit_code *code,
			    const struct cursor *cursor);
struct function_rules *closed_code_function_rules(struct process *process,
						  const struct jit_code *code,
						  bool calls_have_frames);
bool closed_code_search_forwards(struct process *process, const struct jit_code *code,
				 const struct cursor *cursor, struct derived_rule *found);
bool closed_code_search_backwards(struct process *process, const struct jit_code *code,
				  const struct cursor *cursor, struct rule *found);

/* Whether the @size bytes at @rules, which are untrusted, are rules for @code_size of code. */
bool closed_code_are_sound_rules(const struct function_rules *rules, size_t size,
				 uint32_t code_size);

struct target_code;

/* The reader's side. @answer has READER_MESSAGE_SIZE bytes. Gives its size; 0 for a bad question.
 */
size_t closed_code_answer(struct target_code *target, const void *question, size_t size,
			  void *answer);
