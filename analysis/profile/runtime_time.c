/* Sums rows by the markers and traits of their stacks. */
#include "analysis/profile/runtime_time.h"

#define INTERPRETED PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED

/* Go on from enum runtime_work: the frame says nothing, or that it is none of those. */
enum { AS_ITS_CALLER = WORK_COUNT, NO_WORK };

static uint8_t work_of(const struct profile *profile, const struct profile_frame *frame)
{
	static const char *const markers[] = { [WORK_COLLECTION] = GARBAGE_COLLECTION_NAME,
					       [WORK_COMPILATION] = COMPILATION_NAME,
					       [WORK_VM_OPERATION] = VM_OPERATION_NAME };
	if (frame->kind != INTERPRETED)
		return AS_ITS_CALLER;
	if (frame->traits & (TRAIT_BYTECODE | TRAIT_COMPILED))
		return frame->traits & TRAIT_BYTECODE ? WORK_BYTECODE : NO_WORK;
	uint32_t name = profile_function(profile, frame->lines[0].function)->bare_name;
	for (uint8_t work = 0; !frame->lines[0].file && work < G_N_ELEMENTS(markers); work++)
		if (g_str_equal(profile_string(profile, name), markers[work]))
			return work;
	return frame->source < NAME_FROM_SYMBOL_TABLE ? NO_WORK : AS_ITS_CALLER;
}

struct runtime_time sum_runtime_time(const struct profile *profile)
{
	struct runtime_time sum = { 0 };
	uint32_t frame_count = blob_table_count(&profile->frames);
	g_autofree uint8_t *frames = g_new0(uint8_t, frame_count + 1);
	bool has_any = false;
	for (uint32_t id = 1; id <= frame_count; id++) {
		frames[id] = work_of(profile, profile_frame(profile, id));
		has_any |= frames[id] < WORK_COUNT;
	}
	if (!has_any)
		return sum;

	g_autofree uint8_t *stacks = g_new(uint8_t, profile->stacks.count + 1);
	stacks[0] = NO_WORK;
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		uint32_t frame = profile_stack_frame(profile, id);
		uint8_t callers = stacks[profile_stack_parent(profile, id)];
		/* A library or a system call that bytecode calls runs no faster once that is
		 * compiled. */
		if (callers == WORK_BYTECODE && profile_frame(profile, frame)->kind != INTERPRETED)
			callers = NO_WORK;
		stacks[id] = frames[frame] == AS_ITS_CALLER ? callers : frames[frame];
	}
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		if (row.context->state != PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNING)
			continue;
		sum.running += row.amount.weight;
		if (stacks[row.stack] < WORK_COUNT)
			sum.parts[stacks[row.stack]] += row.amount.weight;
	}
	return sum;
}

struct guessed_weight sum_guessed_weight(const struct profile *profile)
{
	struct guessed_weight sum = { 0 };
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		const struct profile_frame *frame =
			profile_frame(profile, profile_stack_frame(profile, row.stack));
		if (!(frame->traits & TRAIT_GUESS))
			continue;
		uint32_t path = profile_mapping(profile, frame->mapping)->path;
		sum.all += row.amount.weight;
		if (g_str_equal(profile_string(profile, path), "[java]"))
			sum.in_java += row.amount.weight;
	}
	return sum;
}
