/* Owns the rules and the compiled code. */
#include "stacks/stack_context.h"

#include "stacks/runtimes/watch.h"

void stack_context_init(struct stack_context *context)
{
	context->rules = rule_store_new(runtime_unwinder_of);
	context->jit = jit_store_new(context->processes, context->notes);
	context->runtimes = runtime_watch_new(context->jit);
	context->frames = g_new(struct frame, context->max_depth);
}

void stack_context_clear(struct stack_context *context)
{
	g_free(context->frames);
	runtime_watch_free(context->runtimes);
	jit_store_free(context->jit);
	rule_store_free(context->rules);
}
