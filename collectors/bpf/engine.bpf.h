/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Walks a stack through an engine's code as well, and sends those frames ahead of its record. */
#pragma once

#include "collectors/bpf/record.bpf.h"

struct engine_source {
	struct walk *native;
	/* Always a constant, so each program has only its own way to read. */
	bool is_poll;
};

static __always_inline bool engine_read(struct engine_source *source, void *to, uint64_t size,
					uint64_t address)
{
	return !read_user(source->native, source->is_poll, to, size, address);
}

static __always_inline bool engine_read_stack(struct engine_source *source, uint64_t address,
					      uint64_t *word)
{
	*word = 0;
	return read_word(source->native, source->is_poll, address, word);
}

#include "stacks/runtimes/hotspot/step.h"
#include "stacks/runtimes/v8/step.h"

static __always_inline enum engine_step
step_of_kind(struct engine_walk *walk, struct engine_source *source, engine_set engines)
{
	if (engines == ALL_ENGINES ? walk->instance.kind == RUNTIME_HOTSPOT
				   : engines == 1u << RUNTIME_HOTSPOT)
		return hotspot_step(walk, source);
	return v8_step(walk, source);
}

struct mixed_walk {
	struct walk native;
	struct engine_walker *engine;
};

static __always_inline struct engine_walker *engine_walker_of(uint32_t index)
{
	return bpf_map_lookup_elem(&engine_walkers, &index);
}

/* With each look at the process's tables. */
static __always_inline void update_engine(const struct walk *native, uint32_t index,
					  engine_set engines)
{
	struct engine_walker *engine = engine_walker_of(index);
	struct uploaded_engine *uploaded =
		bpf_map_lookup_elem(&uploaded_engines, &native->walker->record.pid);
	uint64_t program = program_of(native->task);
	if (uploaded && !uploaded->program)
		uploaded->program = program;
	native->walker->has_engine = false;
	if (!engine || !uploaded || uploaded->program != program ||
	    !(engines >> uploaded->instance.kind % RUNTIME_KINDS & 1))
		return;
	native->walker->has_engine = true;
	struct engine_walk *walk = &engine->walk;
	bpf_probe_read_kernel(&walk->instance, sizeof(walk->instance), &uploaded->instance);
	bpf_probe_read_kernel(&engine->code, sizeof(engine->code), &uploaded->code);
	walk->salt =
		identity_mix(identity_mix(settings.secret, program), native->walker->record.pid);
}

/* Whether the next step is the engine's. */
static __always_inline bool begin_step(struct walker *walker, struct engine_walker *engine)
{
	struct engine_walk *walk = &engine->walk;
	walk->cursor = walker->cursor;
	walk->count = walk->turn = 0;
	walk->has_registers = !walker->cursor.is_caller && walker->cursor.sp == walker->record.sp;
	return engine->has_step = engine_code_holds(&engine->code, walk);
}

__noinline int find_step(struct walker *walker, struct engine_walker *engine)
{
	return walker && engine && begin_step(walker, engine);
}

/* Keeps the frames of a step that has succeeded, moves the native walk's cursor, and begins the
 * next. Each call costs about as much as a step that finds all in its cache. */
__noinline int keep_step(struct walker *walker, struct engine_walker *engine)
{
	if (!walker || !engine)
		return 0;
	struct stack_record *record = &walker->record;
	struct engine_walk *walk = &engine->walk;
	for (uint32_t i = 0; i < FRAMES_OF_A_STEP && i < walk->count; i++) {
		if (depth_of(record) >= settings.max_depth) {
			record->end = WALK_TOO_DEEP;
			return 0;
		}
		walk->frames[i].index = record->user_depth;
		engine->frames[engine->record.count++ % DEEPEST_STACK] = walk->frames[i];
		keep_address(walker, cursor_address(&walker->cursor), walker->cursor.sp);
	}
	walker->cursor = walk->cursor;
	walk->steps++;
	begin_step(walker, engine);
	return 0;
}

/* Where a step fails, the host tries it again. */
static __always_inline long take_turn(struct mixed_walk *mixed, bool is_poll, engine_set engines)
{
	struct walker *walker = mixed->native.walker;
	struct engine_walk *walk = &mixed->engine->walk;
	enum engine_step step = ENGINE_FOREIGN;
	if (mixed->engine->has_step || (walker->has_engine && find_step(walker, mixed->engine)))
		step = step_of_kind(walk, &(struct engine_source){ &mixed->native, is_poll },
				    engines);
	if (step == ENGINE_GOES_ON)
		return ++walk->turn >= MOST_ENGINE_TURNS;
	if (step == ENGINE_STEPPED) {
		keep_step(walker, mixed->engine);
		return walker->record.end != WALK_GOES_ON;
	}
	mixed->engine->has_step = false;
	if (step != ENGINE_FOREIGN)
		return 1;
	return is_poll ? walk_frames(&mixed->native, read_in_poll, peek_in_poll)
		       : walk_frames(&mixed->native, read_in_interrupt, peek_in_interrupt);
}

static long take_turn_in_interrupt(uint32_t index, struct mixed_walk *mixed)
{
	return take_turn(mixed, false, ALL_ENGINES);
}

static long take_turn_in_poll(uint32_t index, struct mixed_walk *mixed)
{
	return take_turn(mixed, true, ALL_ENGINES);
}

static long take_turn_in_hotspot(uint32_t index, struct mixed_walk *mixed)
{
	return take_turn(mixed, false, 1u << RUNTIME_HOTSPOT);
}

static long take_turn_in_v8(uint32_t index, struct mixed_walk *mixed)
{
	return take_turn(mixed, false, 1u << RUNTIME_V8);
}

static __always_inline void send_engine_frames(struct walker *walker, struct engine_walker *engine)
{
	uint64_t count = engine->record.count;
	barrier_var(count);
	if (!count || count > DEEPEST_STACK)
		return;
	engine->record.record = walker->record;
	engine->record.record.flags |= RECORD_IS_OF_ENGINE;
	uint64_t size = sizeof(engine->record) + count * sizeof(*engine->frames);
	bpf_ringbuf_output(&records, &engine->record, size, BPF_RB_NO_WAKEUP);
	walker->unchecked_bytes += size;
}

/* After begin_native_walk(). @engines is a constant, and ALL_ENGINES for a poll. */
static __always_inline void walk_with_engine(struct walk *native, uint32_t index, bool is_poll,
					     engine_set engines)
{
	struct walker *walker = native->walker;
	struct engine_walker *engine = engine_walker_of(index);
	if (!engine)
		return;
	engine->record.count = engine->walk.steps = 0;
	engine->has_step = false;
	if (walker->has_engine) {
		read_registers(walker, native->task);
		kernel_register_values(&walker->details.registers, engine->walk.sample.registers);
		engine->walk.sample.time = walker->record.time;
		engine->walk.sample.thread = walker->record.tid;
	}
	bpf_loop(USUAL_ENGINE_TURNS * settings.max_depth + MOST_ENGINE_TURNS,
		 is_poll		       ? take_turn_in_poll
		 : engines == ALL_ENGINES      ? take_turn_in_interrupt
		 : engines == 1u << RUNTIME_V8 ? take_turn_in_v8
					       : take_turn_in_hotspot,
		 &(struct mixed_walk){ *native, engine }, 0);
	send_engine_frames(walker, engine);
}
