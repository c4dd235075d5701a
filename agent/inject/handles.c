/* dlsym() on a library's handle, as Python's ctypes calls it, gives a pointer past the wrapper. */
#include <dlfcn.h>

#include "agent/inject/routes.h"
#include "agent/inject/slots.h"
#include "agent/wrappers/next.h"

static __attribute__((noinline)) void *find_in_handle(void *handle, const char *name)
{
	void *found = NEXT(dlsym)(handle, name);
	if (found && routes_find_address(found))
		slots_tell_of_pointer();
	return found;
}

/* For these two the loader goes by the return address, so they need the tail call. */
PROFD_API void *dlsym(void *handle, const char *name)
{
	__typeof__(&dlsym) next = NEXT(dlsym);
	return (handle == RTLD_DEFAULT || handle == RTLD_NEXT ? next : find_in_handle)(handle,
										       name);
}
