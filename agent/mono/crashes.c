/* Has a native fault reported before Mono's handler turns it into an abort. */
#include "agent/mono/crashes.h"

#include <dlfcn.h>

#include <mono/metadata/appdomain.h>
#include <mono/metadata/class.h>
#include <profd/crash.h>

#include "agent/mono/names.h"

/* Mono's own handler makes the same look-up, but that also finds trampolines, which lie in no file.
 * A fault that is wrongly let through is still reported, as the abort that follows. */
static bool recovers(int signal, uintptr_t ip)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	void *code = (void *)ip;
	MonoDomain *domain = mono_domain_get();
	struct dl_find_object file;
	return _dl_find_object(code, &file) != 0 ||
	       (domain && mono_jit_info_table_find(domain, code));
}

void crashes_start(void)
{
	/* Otherwise Mono does not tell of a catch. */
	if (profd_crash_is_armed())
		mono_profiler_enable_clauses();
}

void crashes_end_start_up(void)
{
	profd_crash_guard_runtime(recovers);
}

/* From the field, since the property would run managed code. Any object can be thrown. */
static char *message_of(MonoObject *exception)
{
	MonoClass *base = mono_get_exception_class();
	MonoClassField *field = mono_class_get_field_from_name(base, "_message");
	MonoString *message = NULL;
	if (field && mono_class_is_subclass_of(mono_object_get_class(exception), base, false))
		mono_field_get_value(exception, field, &message);
	return message ? mono_string_to_utf8(message) : NULL;
}

void crashes_note_throw(MonoObject *exception)
{
	if (!profd_crash_is_armed())
		return;
	MONO_TEXT type = class_full_name(mono_object_get_class(exception));
	MONO_TEXT message = message_of(exception);
	profd_crash_set_exception(type, message);
}
