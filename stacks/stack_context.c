/* Owns the rules and the compiled code. */
#include "stacks/stack_context.h"

#include "stacks/runtimes/jit/store.h"

void stack_context_init(struct stack_context *context)
{
	context->rules = rule_store_new();
	context->jit = jit_store_new(context->processes, context->notes);
	context->frames = g_new(struct frame, context->max_depth);
}

void stack_context_clear(struct stack_context *context)
{
	g_free(context->frames);
	jit_store_free(context->jit);
	rule_store_free(context->rules);
}
