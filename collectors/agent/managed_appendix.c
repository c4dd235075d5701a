/* Nothing here reads the target: an agent sends all that names a function. */
#include "collectors/agent/managed_appendix.h"

#include <string.h>

#include "stacks/runtimes/table.h"

static uint64_t salted(uint64_t identity, uint64_t salt)
{
	return identity ? identity_mix(identity_mix(salt, identity), salt) | 1 : 0;
}

/* Gives @code a name's bytes. One that was cut ends where its room does, and so shows as cut. */
static void set_text(struct managed_code *code, enum code_part_name name, struct abi_code_part sent,
		     const uint8_t *bytes)
{
	uint32_t start = CODE_PART_ROOM - sent.sent;
	code->parts[name] =
		(struct code_part){ .start = start, .size = sent.size, .width = sent.width };
	memcpy((uint8_t *)code->words + (size_t)name * CODE_PART_ROOM + start, bytes, sent.sent);
}

/* Returns the size of the code at @at, or 0 if it is false. */
static size_t take_code(const struct abi_managed *end, const uint8_t *at, size_t room,
			struct managed_store *store, uint64_t salt)
{
	const struct abi_managed_code *head = (const void *)at;
	uint64_t size = sizeof(*head);
	if (size > room)
		return 0;
	struct managed_code code;
	const uint8_t *bytes = NULL;
	for (enum code_part_name name = 0; name < CODE_PARTS; name++) {
		struct abi_code_part part = head->parts[name];
		bytes = at + size;
		size += abi_padded(part.sent);
		if (size > room || part.sent > part.size ||
		    (name != CODE_LINES && part.sent > CODE_PART_ROOM))
			return 0;
		if (name == CODE_LINES)
			code.parts[name] =
				(struct code_part){ .size = part.size, .width = part.width };
		else
			set_text(&code, name, part, bytes);
	}
	code.identity = salted(head->identity, salt);
	code.first_line = head->first_line;
	managed_store_add_copy(store, runtime_reader(end->kind), end->version, &code, bytes,
			       head->parts[CODE_LINES].sent);
	return size;
}

static void take_frames(struct managed_appendix *appendix, const struct abi_managed_frame *frames,
			struct managed_store *store, uint64_t salt)
{
	appendix->frames = g_new(struct managed_frame, appendix->thread.count);
	for (uint32_t i = 0; i < appendix->thread.count; i++) {
		uint64_t identity = salted(frames[i].identity, salt);
		appendix->frames[i] = (struct managed_frame){ .identity = identity,
							      .sp = frames[i].sp,
							      .position = frames[i].position,
							      .address = frames[i].address };
		appendix->lacks_names |= identity && !managed_store_find(store, identity);
	}
}

bool managed_appendix_read(struct managed_appendix *appendix, const struct abi_stack *stack,
			   struct managed_store *store, uint64_t salt)
{
	*appendix = (struct managed_appendix){ .stack_size = stack->size };
	if (stack->size < sizeof(struct abi_managed))
		return false;
	const uint8_t *bytes = (const uint8_t *)(stack + 1);
	uint64_t room = stack->size - sizeof(struct abi_managed);
	const struct abi_managed *end = (const void *)(bytes + room);
	uint64_t size = end->codes_size + end->frame_count * sizeof(struct abi_managed_frame);
	if (end->seal != abi_managed_seal(stack) || end->codes_size % 8 || size > room)
		return false;
	appendix->stack_size = room - size;
	if (end->frame_count > ABI_MANAGED_DEPTH || end->end > MANAGED_TOO_DEEP ||
	    !runtime_reader(end->kind))
		return false;

	const uint8_t *at = bytes + appendix->stack_size, *frames = at + end->codes_size;
	for (size_t taken; at < frames; at += taken)
		if (!(taken = take_code(end, at, frames - at, store, salt)))
			return false;
	appendix->thread = (struct managed_thread){
		.anchor = end->anchor,
		.lock_start = end->lock_start,
		.lock_size = end->lock_size,
		.kind = end->kind,
		.version = end->version,
		.count = end->frame_count,
		.end = end->end,
		.holds_lock = end->flags & ABI_HOLDS_LOCK,
		.is_collecting = end->flags & ABI_IS_COLLECTING,
		.may_be_anothers = end->flags & ABI_MAY_BE_ANOTHERS,
	};
	take_frames(appendix, (const void *)frames, store, salt);
	return true;
}

void managed_appendix_clear(struct managed_appendix *appendix)
{
	g_clear_pointer(&appendix->frames, g_free);
}
