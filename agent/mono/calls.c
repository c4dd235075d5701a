/* Values are read outside the two raises, so that they add nothing to the time of their call. */
#include "agent/mono/calls.h"

#include "agent/mono/call_values.h"
#include "agent/mono/method_filter.h"
#include "agent/mono/names.h"

struct method_filter calls_filter;
static MonoProfilerCallInstrumentationFlags instrumentation;

static MonoProfilerCallInstrumentationFlags choose(MonoProfiler *profiler, MonoMethod *method)
{
	return method_filter_admits(&calls_filter, method)
		       ? instrumentation
		       : MONO_PROFILER_CALL_INSTRUMENTATION_NONE;
}

static void on_enter(MonoProfiler *profiler, MonoMethod *method, MonoProfilerCallContext *context)
{
	if (context && PROFD_ENABLED(call_value))
		call_values_raise_entry(method, context);
	PROFD_RAISE(method_enter, name_method(method), HANDLE(context));
}

static void on_leave(MonoProfiler *profiler, MonoMethod *method, MonoProfilerCallContext *context)
{
	PROFD_RAISE(method_leave, HANDLE(method), HANDLE(context));
	if (context && PROFD_ENABLED(call_value))
		call_values_raise_exit(method, context);
}

static void on_tail_call(MonoProfiler *profiler, MonoMethod *method, MonoMethod *target)
{
	PROFD_RAISE(method_tail_call, HANDLE(method), name_method(target));
}

static void on_exception_leave(MonoProfiler *profiler, MonoMethod *method, MonoObject *exception)
{
	PROFD_RAISE(method_exception_leave, HANDLE(method), HANDLE(exception));
}

void calls_start(void)
{
	calls_filter.event = PROFD_ID_method_enter;
	instrumentation |= MONO_PROFILER_CALL_INSTRUMENTATION_ENTER |
			   MONO_PROFILER_CALL_INSTRUMENTATION_LEAVE |
			   MONO_PROFILER_CALL_INSTRUMENTATION_TAIL_CALL |
			   MONO_PROFILER_CALL_INSTRUMENTATION_EXCEPTION_LEAVE;
	mono_profiler_set_call_instrumentation_filter_callback(module_handle, choose);
	LISTEN(method_enter, on_enter);
	LISTEN(method_leave, on_leave);
	LISTEN(method_tail_call, on_tail_call);
	LISTEN(method_exception_leave, on_exception_leave);
}

void calls_start_contexts(void)
{
	calls_start();
	mono_profiler_enable_call_context_introspection();
	instrumentation |= MONO_PROFILER_CALL_INSTRUMENTATION_ENTER_CONTEXT |
			   MONO_PROFILER_CALL_INSTRUMENTATION_LEAVE_CONTEXT;
}
