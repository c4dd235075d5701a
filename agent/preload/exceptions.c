/* C++ throws. */
#include <string.h>

#include "agent/preload/cpp_runtime.h"
#include "agent/wrappers/next.h"

/* With this in front, a type's mangled name is the symbol of its name, which demanglers know. */
#define TYPE_NAME_PREFIX "_ZTS"

/* std::type_info, as the Itanium C++ ABI lays it out. */
struct type_info {
	const void *vtable;
	const char *name;
};

typedef void throw_function(void *exception, const struct type_info *type, void (*destroy)(void *));

static __attribute__((noinline)) void raise_throw(void *exception, const struct type_info *type)
{
	char symbol[512] = TYPE_NAME_PREFIX;
	/* GCC marks a type that is local to its file with a star. */
	const char *name = type->name + (type->name[0] == '*');
	memcpy(symbol + strlen(symbol), name,
	       strnlen(name, sizeof(symbol) - sizeof(TYPE_NAME_PREFIX)));
	PROFD_RAISE(exception_type, (uintptr_t)exception, symbol);
	PROFD_RAISE(exception_throw, (uintptr_t)exception);
}

PROFD_API throw_function throw_exception __asm__("__cxa_throw");
void throw_exception(void *exception, const struct type_info *type, void (*destroy)(void *))
{
	throw_function *next = NEXT_NAMED("__cxa_throw");
	if (PROFD_ENABLED(exception_throw) || PROFD_ENABLED(exception_type))
		raise_throw(exception, type);
	if (!next)
		next = cpp_runtime_find((char *)__builtin_return_address(0) - 1, "__cxa_throw");
	next(exception, type, destroy);
}
