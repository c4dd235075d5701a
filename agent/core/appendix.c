/* Asks the source for what a listener wants, and writes that behind a stack's bytes. */
#include "agent/core/appendix.h"

#include <string.h>

#include "agent/core/stack.h"

static const struct appendix_source *_Atomic source;

void profd_appendix_set_source(const struct appendix_source *fresh)
{
	source = fresh;
}

struct appendix *appendix_take(unsigned index, uint64_t sp, size_t extent)
{
	if (likely(!source))
		return NULL;
	const struct abi_listener *listener = &agent.control->listeners[index];
	/* An older recording leaves the depth of the slot's last one in place. */
	if (listener->settings.size < offsetof(struct abi_settings, reserved) ||
	    !listener->settings.managed_depth)
		return NULL;
	/* A child's memory has another start. */
	uint64_t turn = (uint64_t)listener->session << 32 | listener->names_epoch;
	return source->take(&(struct appendix_request){
		.sp = sp,
		.readable = stack_is_readable(sp, extent) ? extent : 0,
		.depth = listener->settings.managed_depth,
		.audience = (agent.control->header.started << 3 | index) ^
			    turn * UINT64_C(0x9e3779b97f4a7c15),
	});
}

void appendix_give_back(struct appendix *appendix, bool is_published)
{
	source->give_back(appendix, is_published);
}

void appendix_write(const struct appendix *appendix, struct abi_stack *stack)
{
	uint8_t *at = (uint8_t *)(stack + 1) + stack->size;
	size_t frames_size = appendix->end.frame_count * sizeof(*appendix->frames);
	memcpy(at, appendix->codes, appendix->end.codes_size);
	at += appendix->end.codes_size;
	memcpy(at, appendix->frames, frames_size);
	struct abi_managed *end = (struct abi_managed *)(at + frames_size);
	stack->size += appendix_size(appendix);
	*end = appendix->end;
	end->seal = abi_managed_seal(stack);
}
