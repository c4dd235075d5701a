/* The runtime tells of a method before it has an address, so each waits for a later callback. */
#include "agent/coreclr/precompiled.h"

#include <stdatomic.h>

#include "agent/coreclr/names.h"

#define MOST_WAITING 32
#define CODE_WAS_FOUND 0

/* Unloadable assemblies never run precompiled code, so these ids stay good. */
static _Atomic clr_id waiting[MOST_WAITING];
static _Atomic unsigned next_slot;

static bool announce(clr_id method)
{
	uintptr_t start = 0;
	uint32_t count = 0;
	struct code_range code = { 0 };
	if (!COM_TRY(clr, get_code_starts, method, 0, 1, &count, &start) || !count || !start ||
	    !COM_TRY(clr, get_code, start, 1, &count, &code))
		return false;
	struct name name = { 0 };
	clr_id module;
	if (name_add_method(&name, method, &module))
		PROFD_RAISE(jit_code_buffer, code.start, code.size, 0, name.text);
	return true;
}

void precompiled_catch_up(void)
{
	for (unsigned i = 0; i < MOST_WAITING; i++) {
		clr_id method = waiting[i] ? atomic_exchange(&waiting[i], 0) : 0;
		if (method && !announce(method))
			atomic_compare_exchange_strong(&waiting[i], &(clr_id){ 0 }, method);
	}
}

static hresult on_precompiled_search_finished(struct com *self, clr_id method, int32_t result)
{
	precompiled_catch_up();
	if (result == CODE_WAS_FOUND)
		waiting[next_slot++ % MOST_WAITING] = method;
	return RESULT_OK;
}

void precompiled_install(any_method **table)
{
	COM_IMPLEMENT(table, precompiled_search_finished);
}
