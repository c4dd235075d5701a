/* An object and its successors are a list, of which a sample may hold any member. */
#include "collectors/wait_object.h"

static void clear(void *data)
{
	struct wait_object *object = data;
	g_free(object->text);
	g_free(object->peer);
	g_clear_pointer(&object->successor, wait_object_unref);
}

void wait_object_unref(struct wait_object *object)
{
	g_rc_box_release_full(object, clear);
}

void wait_object_change_peer(struct wait_object **object, const char *peer, uint32_t pid,
			     uint64_t time)
{
	struct wait_object *old = *object, *new = g_rc_box_new(struct wait_object);
	*new = (struct wait_object){ .kind = old->kind,
				     .is_uncertain = old->is_uncertain,
				     .text = g_strdup(old->text),
				     .peer = g_strdup(peer),
				     .peer_pid = pid,
				     .is_in_use = old->is_in_use };
	old->successor = g_rc_box_acquire(new);
	old->successor_time = time;
	*object = new;
	wait_object_unref(old);
}
