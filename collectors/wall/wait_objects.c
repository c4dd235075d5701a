/* A futex is known by its address. */
#include "collectors/wall/wait_objects.h"

#include "collectors/wait_object.h"

struct wait_object *wait_objects_find(const struct sample *sample)
{
	if (sample->state < THREAD_SLEEPING || g_strcmp0(sample->system_call, "futex") != 0)
		return NULL;
	struct wait_object *object = g_rc_box_alloc0(sizeof(*object) + 1);
	object->kind = WAIT_FUTEX;
	object->address = sample->registers.values[system_call_registers[0]];
	return object;
}
