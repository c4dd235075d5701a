/* The calling convention of the runtime's interfaces: an object starts with a table of methods. */
#pragma once

#include <stdint.h>
#include <uchar.h>

typedef int32_t hresult;

#define RESULT_OK 0
#define RESULT_NO_INTERFACE ((hresult)0x80004002)

struct guid {
	uint32_t first;
	uint16_t second, third;
	uint8_t rest[8];
};

typedef void any_method(void);

struct com {
	any_method *const *methods;
};

/* Declares the method at @slot of its table, by the parameters that follow the object. */
#define COM_METHOD(slot, name, ...)  \
	enum { name##_slot = slot }; \
	typedef hresult name##_type(struct com *self, ##__VA_ARGS__)

#define COM_CALL(object, name, ...) \
	((name##_type *)(object)->methods[name##_slot])(object, ##__VA_ARGS__)

/* Whether the call succeeded. */
#define COM_TRY(...) (COM_CALL(__VA_ARGS__) >= 0)

/* Puts on_@name into @table, once the compiler has checked its type. */
#define COM_IMPLEMENT(table, name) \
	((table)[name##_slot] = (any_method *)(name##_type *){ on_##name })

COM_METHOD(0, query_interface, const struct guid *interface, struct com **object);
COM_METHOD(1, add_reference);
COM_METHOD(2, release);

/* IClassFactory */
COM_METHOD(3, create_instance, struct com *outer, const struct guid *interface,
	   struct com **object);
COM_METHOD(4, lock_server, int32_t lock);
