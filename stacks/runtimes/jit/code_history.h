/* What has lately lain at the addresses where a runtime frees code and puts other code.
 *
 * .NET tells of code up to a tenth of a second late. Where it reuses addresses, a frame is
 * therefore named later, by its sample's time. */
#pragma once

#include "stacks/runtimes/jit/code.h"

typedef struct code_history code_history;

struct code_history *code_history_new(void);
void code_history_free(struct code_history *history);

/* Of all code, in the order in which the runtime tells of it. */
void code_history_add(struct code_history *history, const struct jit_code *code);

/* Whether what the map has at @address, @code or NULL, may be out of date at @time. Of a mapping
 * that has just come, nothing is known yet. */
bool code_history_is_unsettled(const struct code_history *history, uint64_t address,
			       const struct jit_code *code, uint64_t mapping_time, uint64_t time);

/* Whether the runtime has told of something that happened after @time. */
bool code_history_has_passed(const struct code_history *history, uint64_t time);

/* Whether @code's room was freed or given to other code by @time. */
bool code_history_has_ended(const struct code_history *history, const struct jit_code *code,
			    uint64_t time);

/* The named code that lay at @address at @time, or NULL. Good until the next change. */
const struct jit_code *code_history_find(const struct code_history *history, uint64_t address,
					 uint64_t time);
