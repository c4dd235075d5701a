/* The events that Mono has at any time and that need only passing on, with their handles' names. */
#include <mono/metadata/assembly.h>
#include <mono/metadata/class.h>
#include <profd/crash.h>

#include "agent/mono/coverage.h"
#include "agent/mono/crashes.h"
#include "agent/mono/names.h"

/* The events that are no more than one word, and have one name in Mono and in the catalogue. */
/* clang-format off */
#define PLAIN_EVENTS(each)                        \
	each(context_loaded, MonoAppContext *)    \
	each(context_unloaded, MonoAppContext *)  \
	each(domain_loading, MonoDomain *)        \
	each(domain_loaded, MonoDomain *)         \
	each(domain_unloaded, MonoDomain *)       \
	each(image_loading, MonoImage *)          \
	each(image_unloading, MonoImage *)        \
	each(assembly_loading, MonoAssembly *)    \
	each(assembly_unloading, MonoAssembly *)  \
	each(assembly_unloaded, MonoAssembly *)   \
	each(jit_begin, MonoMethod *)             \
	each(method_end_invoke, MonoMethod *)     \
	each(gc_resize, uintptr_t)                \
	each(gc_finalizing_object, MonoObject *)  \
	each(gc_finalized_object, MonoObject *)   \
	each(monitor_contention, MonoObject *)    \
	each(monitor_failed, MonoObject *)        \
	each(monitor_acquired, MonoObject *)      \
	each(thread_started, uintptr_t)           \
	each(thread_stopping, uintptr_t)          \
	each(thread_stopped, uintptr_t)           \
	each(thread_exited, uintptr_t)
/* clang-format on */

#define DEFINE_CALLBACK(event, type)                                \
	static void on_##event(MonoProfiler *profiler, type handle) \
	{                                                           \
		PROFD_RAISE(event, HANDLE(handle));                 \
	}
PLAIN_EVENTS(DEFINE_CALLBACK)

static void on_domain_unloading(MonoProfiler *profiler, MonoDomain *domain)
{
	/* The first domain goes last, when Mono has already begun to fall apart. */
	if (domain != mono_get_root_domain())
		coverage_raise(domain);
	PROFD_RAISE(domain_unloading, HANDLE(domain));
}

static void on_domain_name(MonoProfiler *profiler, MonoDomain *domain, const char *name)
{
	PROFD_RAISE(domain_name, HANDLE(domain), name);
}

static void on_thread_name(MonoProfiler *profiler, uintptr_t thread, const char *name)
{
	PROFD_RAISE(thread_name, thread, name);
}

static void on_image_loaded(MonoProfiler *profiler, MonoImage *image)
{
	PROFD_RAISE(image_name, HANDLE(image), mono_image_get_filename(image));
	PROFD_RAISE(image_loaded, HANDLE(image));
}

static void on_image_failed(MonoProfiler *profiler, MonoImage *image)
{
	PROFD_RAISE(image_name, HANDLE(image), mono_image_get_filename(image));
	PROFD_RAISE(image_failed, HANDLE(image));
}

static void on_image_unloaded(MonoProfiler *profiler, MonoImage *image)
{
	names_forget_all();
	PROFD_RAISE(image_unloaded, HANDLE(image));
}

static void on_assembly_loaded(MonoProfiler *profiler, MonoAssembly *assembly)
{
	PROFD_RAISE(assembly_name, HANDLE(assembly),
		    mono_assembly_name_get_name(mono_assembly_get_name(assembly)));
	PROFD_RAISE(assembly_loaded, HANDLE(assembly));
}

static void on_exception_throw(MonoProfiler *profiler, MonoObject *exception)
{
	crashes_note_throw(exception);
	if (PROFD_ENABLED(exception_type)) {
		MONO_TEXT type = class_full_name(mono_object_get_class(exception));
		PROFD_RAISE(exception_type, HANDLE(exception), type);
	}
	PROFD_RAISE(exception_throw, HANDLE(exception));
}

static void on_exception_clause(MonoProfiler *profiler, MonoMethod *method, uint32_t index,
				MonoExceptionEnum kind, MonoObject *exception)
{
	/* Mono does not tell when a catch block ends, so an exception counts until that begins. */
	if (kind == MONO_EXCEPTION_CLAUSE_NONE)
		profd_crash_set_exception(NULL, NULL);
	PROFD_RAISE(exception_clause, name_method(method), index, kind, HANDLE(exception));
}

void lifetimes_start(void)
{
#define LISTEN_TO(event, type) LISTEN(event, on_##event);
	PLAIN_EVENTS(LISTEN_TO)
	LISTEN(domain_unloading, on_domain_unloading);
	LISTEN(domain_name, on_domain_name);
	LISTEN(thread_name, on_thread_name);
	LISTEN(image_loaded, on_image_loaded);
	LISTEN(image_failed, on_image_failed);
	LISTEN(image_unloaded, on_image_unloaded);
	LISTEN(assembly_loaded, on_assembly_loaded);
	LISTEN(exception_throw, on_exception_throw);
	LISTEN(exception_clause, on_exception_clause);
}
