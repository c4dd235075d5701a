/* Lends the BPF walk the mappings and rules that the host has found stacks to pass through. */
#pragma once

#include "collectors/bpf/sampler.h"
#include "collectors/capture.h"
#include "stacks/unwind/running_code.h"

struct lender;

/* @lent_processes is the descriptor of that map. */
struct lender *lender_new(struct capture *capture, struct shared_words slots, int lent_processes);
void lender_free(struct lender *lender);

/* A stack of @process has to be finished here. @program is its record's. */
void lender_add_process(struct lender *lender, struct process *process, uint64_t program);

/* What the kernel has of @process may be outdated. */
void lender_update_process(struct lender *lender, struct process *process);

/* Such a stack passes through @frame. Fits a stack builder's `passed`; @data is the lender. */
void lender_add_place(void *data, struct process *process, struct mapping *mapping,
		      const struct frame *frame);

/* It leaves code without CFI by @proposal. Fits a stack builder's `proved`. */
void lender_add_rule(void *data, struct process *process, const struct cursor *cursor,
		     const struct proposal *proposal);
/* The rule that was lent for @place under @stamp, if the table still has it. */
struct rule lender_lent_rule(struct lender *lender, struct process *process, uint64_t stamp,
			     uint64_t place);

/* @stack went on past its copy, so only the kernel can finish the like of it. All rules of its
 * files are then lent, little by little, without waiting to be asked for. */
void lender_add_files(struct lender *lender, const struct stack *stack);

/* Makes the changes to processes known to the kernel. */
void lender_publish(struct lender *lender);
