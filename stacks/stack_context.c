/* Owns the rules and the compiled code. */
#include "stacks/stack_context.h"

#include "stacks/runtimes/go/unwinder.h"
#include "stacks/runtimes/watch.h"
#include "stacks/target/image/image.h"

static const struct runtime_unwinder *unwinder_of(struct image *image)
{
	static const struct runtime_unwinder mono = { .doubts_cfi = true };
	return image_is_from_mono(image) ? &mono : go_unwinder_of(image);
}

void stack_context_init(struct stack_context *context)
{
	context->rules = rule_store_new(unwinder_of);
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
