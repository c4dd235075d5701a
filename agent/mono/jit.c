/* Announces each piece of code with its name and, where there are symbols, its source lines.
 * It does so even while nobody listens, so that a later attach can name and unwind the code. */
#include <string.h>

#include <mono/metadata/appdomain.h>
#include <mono/metadata/mono-debug.h>

#include "agent/mono/method_filter.h"
#include "agent/mono/names.h"

/* With a file's name, this many fit a cell of the agent's state table. */
#define MOST_LINES 3500
#define LARGEST_COPIED_CODE (64 << 10)

/* Mono's headers leave the elements of MonoDebugMethodJitInfo.line_numbers undefined. */
struct code_position {
	uint32_t il_offset, code_offset;
};

static int compare_words(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

static void raise_lines(MonoMethod *method, MonoDebugMethodInfo *symbols,
			const MonoDebugMethodJitInfo *code)
{
	const struct code_position *positions = (const void *)code->line_numbers;
	uint64_t *lines = malloc(MOST_LINES * sizeof(*lines));
	MonoDebugSourceLocation *first = NULL;
	size_t count = 0;
	for (uint32_t i = 0; lines && i < code->num_line_numbers && count < MOST_LINES; i++) {
		MonoDebugSourceLocation *location =
			mono_debug_method_lookup_location(symbols, (int)positions[i].il_offset);
		if (!location || !location->source_file) {
			mono_debug_free_source_location(location);
			continue;
		}
		/* The prologue belongs to the first line. */
		uint64_t offset = first ? positions[i].code_offset : 0;
		first = first ?: location;
		bool is_in_file = strcmp(location->source_file, first->source_file) == 0;
		uint32_t line = is_in_file ? location->row : 0;
		if (!count || (uint32_t)lines[count - 1] != line)
			lines[count++] = offset << 32 | line;
		if (location != first)
			mono_debug_free_source_location(location);
	}
	if (count) {
		qsort(lines, count, sizeof(*lines), compare_words);
		PROFD_RAISE(jit_lines, HANDLE(method), HANDLE(code->code_start), code->code_size,
			    first->source_file, count, lines);
	}
	mono_debug_free_source_location(first);
	free(lines);
}

static void look_for_lines(MonoMethod *method, MonoMethod *owner, const void *start)
{
	/* Only a method that was declared in an assembly has a token. */
	if (!mono_debug_enabled() || !mono_method_get_token(owner))
		return;
	MonoDebugMethodInfo *symbols = mono_debug_lookup_method(owner);
	MonoDebugMethodJitInfo *code =
		symbols ? mono_debug_find_method(owner, mono_domain_get()) : NULL;
	if (!code)
		return;
	if (code->code_start == start)
		raise_lines(method, symbols, code);
	mono_debug_free_method_jit_info(code);
}

static void copy_code(const void *start, size_t size)
{
	size_t lead = (uintptr_t)start % 8;
	if (start && size <= LARGEST_COPIED_CODE)
		PROFD_RAISE(code_copy, HANDLE(start), (lead + size + 7) / 8,
			    (const void *)((const char *)start - lead));
}

static void on_jit_failed(MonoProfiler *profiler, MonoMethod *method)
{
	PROFD_RAISE(jit_failed, name_method(method));
}

static void on_jit_done(MonoProfiler *profiler, MonoMethod *method, MonoJitInfo *info)
{
	const void *start = info ? mono_jit_info_get_code_start(info) : NULL;
	/* Instances of a generic method may share code, which must not be named after the first. */
	MonoMethod *owner = info ? mono_jit_info_get_method(info) : method;
	if (!is_named(method))
		name_method_after(method, owner);
	if (start) {
		look_for_lines(method, owner, start);
		method_filter_explain_precompiled(&calls_filter, method, start);
		method_filter_explain_precompiled(&coverage_filter, method, start);
	}
	size_t size = start ? mono_jit_info_get_code_size(info) : 0;
	PROFD_RAISE(jit_done, HANDLE(method), HANDLE(start), size);
	copy_code(start, size);
}

static void on_chunk_created(MonoProfiler *profiler, const mono_byte *chunk, uintptr_t size)
{
	PROFD_RAISE(jit_chunk_created, HANDLE(chunk), size);
}

static void on_chunk_destroyed(MonoProfiler *profiler, const mono_byte *chunk)
{
	PROFD_RAISE(jit_chunk_destroyed, HANDLE(chunk));
}

static void on_code_buffer(MonoProfiler *profiler, const mono_byte *buffer, uint64_t size,
			   MonoProfilerCodeBufferType kind, const void *data)
{
	static const char *const names[] = {
		[MONO_PROFILER_CODE_BUFFER_METHOD_TRAMPOLINE] = "(trampoline) method",
		[MONO_PROFILER_CODE_BUFFER_UNBOX_TRAMPOLINE] = "(trampoline) unbox",
		[MONO_PROFILER_CODE_BUFFER_IMT_TRAMPOLINE] = "(trampoline) interface",
		[MONO_PROFILER_CODE_BUFFER_GENERICS_TRAMPOLINE] = "(trampoline) generics",
		[MONO_PROFILER_CODE_BUFFER_SPECIFIC_TRAMPOLINE] = "(trampoline) specific",
		[MONO_PROFILER_CODE_BUFFER_HELPER] = "(trampoline) helper",
		[MONO_PROFILER_CODE_BUFFER_MONITOR] = "(trampoline) monitor",
		[MONO_PROFILER_CODE_BUFFER_DELEGATE_INVOKE] = "(trampoline) delegate",
		[MONO_PROFILER_CODE_BUFFER_EXCEPTION_HANDLING] = "(trampoline) exception",
	};
	/* A method's own code comes with jit_done. */
	if (kind == MONO_PROFILER_CODE_BUFFER_METHOD)
		return;
	PROFD_RAISE(jit_code_buffer, HANDLE(buffer), size, kind,
		    kind < COUNT_OF(names) ? names[kind] : "(trampoline)");
	copy_code(buffer, size);
}

static void on_method_free(MonoProfiler *profiler, MonoMethod *method)
{
	names_forget(method);
	PROFD_RAISE(method_free, HANDLE(method));
}

static void on_begin_invoke(MonoProfiler *profiler, MonoMethod *method)
{
	PROFD_RAISE(method_begin_invoke, name_method(method));
}

void jit_start(void)
{
	LISTEN(jit_failed, on_jit_failed);
	LISTEN(jit_done, on_jit_done);
	LISTEN(jit_chunk_created, on_chunk_created);
	LISTEN(jit_chunk_destroyed, on_chunk_destroyed);
	LISTEN(jit_code_buffer, on_code_buffer);
	LISTEN(method_free, on_method_free);
	LISTEN(method_begin_invoke, on_begin_invoke);
}
