/* Managed threads. A handle is the runtime's id, since a thread may be named before it runs. */
#include "agent/coreclr/handles.h"
#include "agent/coreclr/names.h"

/* Around an attach, both the callback and the list may tell of a thread. */
static hresult on_thread_created(struct com *self, clr_id thread)
{
	if (handle_add(HANDLE_THREAD, thread))
		PROFD_RAISE(thread_started, thread);
	return RESULT_OK;
}

static hresult on_thread_destroyed(struct com *self, clr_id thread)
{
	handle_forget(HANDLE_THREAD, thread);
	return RESULT_OK;
}

static hresult on_thread_renamed(struct com *self, clr_id thread, uint32_t length,
				 const char16_t *text)
{
	struct name name = { 0 };
	name_add_utf16(&name, text, text ? length : 0);
	PROFD_RAISE(thread_name, thread, name.text);
	return RESULT_OK;
}

void thread_events_catch_up(void)
{
	struct com *list;
	if (!COM_TRY(clr, list_threads, &list))
		return;
	clr_id thread;
	uint32_t count;
	while (COM_CALL(list, next_threads, 1, &thread, &count) == RESULT_OK)
		on_thread_created(NULL, thread);
	COM_CALL(list, release);
}

void thread_events_install(any_method **table)
{
	COM_IMPLEMENT(table, thread_created);
	COM_IMPLEMENT(table, thread_destroyed);
	COM_IMPLEMENT(table, thread_renamed);
}
