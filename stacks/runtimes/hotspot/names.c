/* Gives each kind of HotSpot's frames its methods and lines. */
#include "stacks/runtimes/hotspot/names.h"

#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/hotspot/frames.h"
#include "stacks/runtimes/hotspot/late.h"
#include "stacks/runtimes/hotspot/methods.h"
#include "stacks/runtimes/hotspot/nearest.h"
#include "stacks/runtimes/hotspot/stubs.h"

/* Chains of method handles are inlined deepest, and C2 stops those at this depth. */
#define MOST_SCOPES 1024
#define HEADER_BITS 10

struct hotspot_names {
	struct hotspot jvm;
	struct java_methods *methods;
	struct hotspot_stubs *stubs;
	struct late_reads *late_reads;
	/* Of struct pc_record: those of the nmethod that is being read. */
	GArray *records;
	/* Those that have given a name, by identity. Each saves a read for its next site. */
	struct nmethod headers[1 << HEADER_BITS];
};

void *hotspot_names_new(const struct engine_target *target, const struct engine_instance *instance)
{
	struct hotspot_names *names = g_new0(struct hotspot_names, 1);
	names->jvm = (struct hotspot){ target, hotspot_layout_of(instance), instance->version };
	names->methods = java_methods_new(&names->jvm);
	names->stubs = hotspot_stubs_new(&names->jvm);
	names->late_reads = late_reads_new(&names->jvm);
	names->records = g_array_new(FALSE, FALSE, sizeof(struct pc_record));
	return names;
}

void hotspot_names_free(void *data)
{
	struct hotspot_names *names = data;
	java_methods_free(names->methods);
	hotspot_stubs_free(names->stubs);
	late_reads_free(names->late_reads);
	g_array_unref(names->records);
	g_free(names);
}

static bool add_method(const struct hotspot_names *names, const struct java_method *method,
		       uint32_t bytecode, struct engine_site *site)
{
	return method &&
	       java_method_line(names->methods, method, bytecode, &site->lines[site->count++]);
}

static bool add_text(const char *text, struct engine_site *site)
{
	site->lines[site->count++] = (struct source_line){ .function = text };
	return text;
}

static bool add_scopes(struct hotspot_names *names, const struct nmethod *nmethod, uint32_t offset,
		       struct engine_site *site)
{
	struct scope scope = { .outer = offset };
	for (unsigned depth = 0; scope.outer; depth++) {
		if (depth == MOST_SCOPES ||
		    !nmethod_read_scope(&names->jvm, nmethod, scope.outer, &scope))
			return false;
		/* The last line is for the method that holds the others. */
		if (scope.outer && site->count == MOST_INLINED - 1)
			site->lines[site->count - 1] =
				(struct source_line){ .function = "[inlined methods]" };
		else if (!add_method(names, java_method_in(names->methods, scope.method, nmethod),
				     scope.bytecode, site))
			return false;
	}
	return scope.method == nmethod->method;
}

/* That of a native method has not even the sentinels of records. */
static bool is_wrapper(const struct nmethod *nmethod)
{
	return nmethod->parts[NMETHOD_PCS] == nmethod->parts[NMETHOD_PCS_END];
}

static bool add_own_method(struct hotspot_names *names, const struct nmethod *nmethod,
			   uint32_t position, struct engine_site *site)
{
	const struct java_method *method = java_method_in(names->methods, nmethod->method, nmethod);
	if (!add_method(names, method, HOTSPOT_NO_POSITION, site))
		return false;
	/* Only the prologue is known to be at the method's start. */
	if (position > nmethod->prologue)
		site->lines[0].line = 0;
	return !is_wrapper(nmethod) || java_method_is_native(method);
}

/* NULL for the compiled method alone. */
static const struct pc_record *choose_record(const struct hotspot_names *names,
					     const struct nmethod *nmethod, uint32_t position,
					     bool *is_guess)
{
	const struct pc_record *next = pc_records_from(names->records, position);
	if (next && (uint32_t)next->position == position)
		return next;
	if (position <= nmethod->prologue || is_wrapper(nmethod))
		return NULL;
	/* Each of those covers the instructions up to its position. */
	if (nmethod_is_fully_recorded(&names->jvm, nmethod, names->records))
		return next;
	*is_guess = true;
	return nmethod_nearest_record(&names->jvm, nmethod, names->records, position);
}

/* Whether all that has been read was @nmethod's. */
static bool is_intact(struct hotspot_names *names, const struct nmethod *nmethod, uint64_t time)
{
	const struct hotspot *jvm = &names->jvm;
	struct target_memory *memory = jvm->target->fresh_memory;
	/* Its header may only seem to be back, and lead to a new class's Methods. No such Method
	 * has code yet. */
	uint64_t code;
	if (java_methods_were_read(names->methods) &&
	    late_reads_see_unloading(names->late_reads, time) &&
	    !(target_memory_read(memory, nmethod->method + jvm->layout->names.method_code, &code,
				 sizeof(code)) &&
	      code == nmethod->address))
		return false;
	struct nmethod again;
	return nmethod_read(jvm, memory, nmethod->address, &again) &&
	       memcmp(nmethod, &again, sizeof(again)) == 0;
}

static bool name_compiled(struct hotspot_names *names, const struct engine_frame *frame,
			  uint64_t time, struct engine_site *site)
{
	const struct hotspot *jvm = &names->jvm;
	struct nmethod *kept = &names->headers[frame->identity >> (64 - HEADER_BITS)];
	struct nmethod nmethod = *kept;
	kept->identity = 0;
	if ((nmethod.identity != frame->identity &&
	     !nmethod_read(jvm, jvm->target->fresh_memory, frame->objects[0], &nmethod)) ||
	    nmethod.identity != frame->identity || nmethod.method != frame->objects[1] ||
	    !nmethod_read_records(jvm, &nmethod, names->records))
		return false;
	site->facts.is_compiled = true;
	const struct pc_record *record =
		choose_record(names, &nmethod, frame->position, &site->facts.is_guess);
	bool is_named = record ? add_scopes(names, &nmethod, record->scope, site)
			       : add_own_method(names, &nmethod, frame->position, site);
	if (!is_named || !is_intact(names, &nmethod, time)) {
		java_methods_distrust(names->methods);
		return false;
	}
	*kept = nmethod;
	return true;
}

static bool name_interpreted(struct hotspot_names *names, const struct engine_frame *frame,
			     uint64_t time, struct engine_site *site)
{
	const struct java_method *method =
		java_method_by_identity(names->methods, frame->objects[0], frame->identity);
	if (method && java_method_is_replaceable(method)) {
		site->span = late_reads_span(names->late_reads);
		if (time < site->span.start)
			return false;
	}
	return add_method(names, method, frame->position, site);
}

bool hotspot_name(void *data, const struct engine_frame *frame, uint64_t time,
		  struct engine_site *site)
{
	struct hotspot_names *names = data;
	java_methods_begin(names->methods, late_reads_class_period(names->late_reads, time),
			   late_reads_loader_period(names->late_reads, time));
	switch ((enum hotspot_frame_kind)frame->kind) {
	case HOTSPOT_INTERPRETED:
		return name_interpreted(names, frame, time, site);
	case HOTSPOT_COMPILED_CALLER:
	case HOTSPOT_COMPILED_INNERMOST:
		return name_compiled(names, frame, time, site);
	case HOTSPOT_STUB:
		site->facts.is_stub = true;
		return add_text(hotspot_stub_name(names->stubs, frame), site);
	case HOTSPOT_INTERPRETER:
		site->facts.is_stub = true;
		return add_text("Interpreter (call or return)", site);
	case HOTSPOT_FRAMES_IN_HEAP:
		site->source = NAME_MADE_UP;
		return add_text("[Java frames in the heap]", site);
	}
	return false;
}

uint32_t hotspot_review(void *data, uint64_t time, struct stepped_frame *frames, uint32_t count)
{
	struct hotspot_names *names = data;
	return late_reads_review(names->late_reads, time, frames, count);
}
