/* Methods as they are compiled, and the exceptions that pass through them. */
#include <profd/crash.h>

#include "agent/coreclr/crashes.h"
#include "agent/coreclr/handles.h"
#include "agent/coreclr/names.h"
#include "agent/coreclr/precompiled.h"

#define MAX_VERSIONS 128

/* As ECMA-335 numbers them. */
enum clause_kind { CLAUSE_CATCH, CLAUSE_FILTER, CLAUSE_FINALLY };

static hresult on_jit_started(struct com *self, clr_id method, int32_t may_block)
{
	precompiled_catch_up();
	handle_name(HANDLE_METHOD, method);
	PROFD_RAISE(jit_begin, method);
	return RESULT_OK;
}

/* The runtime lists a method's first code, and then its later tiers from the newest down. */
static struct code_range newest_code(clr_id method)
{
	/* The call fails unless all fit: the tiers, and a version for each loop left in mid-run. */
	uintptr_t starts[MAX_VERSIONS];
	uint32_t count = 0;
	struct code_range range = { 0 };
	if (COM_TRY(clr, get_code_starts, method, 0, MAX_VERSIONS, &count, starts) && count)
		COM_CALL(clr, get_code, starts[count > 1], 1, &count, &range);
	return range;
}

static hresult on_jit_finished(struct com *self, clr_id method, hresult result, int32_t may_block)
{
	handle_name(HANDLE_METHOD, method);
	if (result < 0) {
		PROFD_RAISE(jit_failed, method);
		return RESULT_OK;
	}
	struct code_range code = newest_code(method);
	PROFD_RAISE(jit_done, method, code.start, code.size);
	return RESULT_OK;
}

static hresult on_dynamic_jit_started(struct com *self, clr_id method, int32_t may_block,
				      const uint8_t *il, uint32_t il_size)
{
	return on_jit_started(self, method, may_block);
}

static hresult on_dynamic_jit_finished(struct com *self, clr_id method, hresult result,
				       int32_t may_block)
{
	return on_jit_finished(self, method, result, may_block);
}

static hresult on_dynamic_method_unloaded(struct com *self, clr_id method)
{
	handle_forget(HANDLE_METHOD, method);
	return RESULT_OK;
}

static __attribute__((noinline)) void raise_exception_type(clr_id exception)
{
	struct name name = { 0 };
	clr_id class;
	if (COM_TRY(clr, get_class_of_object, exception, &class))
		name_add_class(&name, class);
	PROFD_RAISE(exception_type, exception, name.text);
}

static hresult on_exception_thrown(struct com *self, clr_id exception)
{
	precompiled_catch_up();
	crashes_note_throw(exception);
	if (PROFD_ENABLED(exception_type))
		raise_exception_type(exception);
	PROFD_RAISE(exception_throw, exception);
	return RESULT_OK;
}

/* .NET does not say which of a method's clauses it is. */
static hresult raise_clause(clr_id method, enum clause_kind kind, clr_id exception)
{
	if (PROFD_ENABLED(exception_clause))
		handle_name(HANDLE_METHOD, method);
	PROFD_RAISE(exception_clause, method, 0, kind, exception);
	return RESULT_OK;
}

static hresult on_catch_entered(struct com *self, clr_id method, clr_id exception)
{
	return raise_clause(method, CLAUSE_CATCH, exception);
}

static hresult on_catch_left(struct com *self)
{
	profd_crash_set_exception(NULL, NULL);
	return RESULT_OK;
}

static hresult on_filter_entered(struct com *self, clr_id method)
{
	return raise_clause(method, CLAUSE_FILTER, 0);
}

static hresult on_finally_entered(struct com *self, clr_id method)
{
	return raise_clause(method, CLAUSE_FINALLY, 0);
}

void code_events_install(any_method **table)
{
	COM_IMPLEMENT(table, jit_started);
	COM_IMPLEMENT(table, jit_finished);
	COM_IMPLEMENT(table, dynamic_jit_started);
	COM_IMPLEMENT(table, dynamic_jit_finished);
	COM_IMPLEMENT(table, dynamic_method_unloaded);
	COM_IMPLEMENT(table, exception_thrown);
	COM_IMPLEMENT(table, catch_entered);
	COM_IMPLEMENT(table, catch_left);
	COM_IMPLEMENT(table, filter_entered);
	COM_IMPLEMENT(table, finally_entered);
}
