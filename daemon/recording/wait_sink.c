/* Defines each wait object once in a segment, and again when more is known of it. */
#include "daemon/recording/wait_sink.h"

#include "collectors/wait_object.h"

/* Sets the number under which the namer is asked apart from a frame's. */
#define WAIT_OBJECT_MARK (1u << 31)

uint32_t wait_sink_number(struct stream_sink *sink, const struct sample *sample)
{
	struct wait_object *object = wait_object_at(sample->wait_object, sample->time);
	if (!object)
		return 0;
	object->is_in_use = true;
	if (!stream_sink_is_outdated(sink, &object->memo, object->version))
		return object->memo.id;
	struct stream_wait_object definition = { .kind = (Profd__V1__WaitKind)object->kind,
						 .address = object->address,
						 .text = object->text,
						 .peer = object->peer,
						 .peer_pid = object->peer_pid,
						 .is_uncertain = object->is_uncertain };
	uint32_t id = stream_define_wait_object(sink->stream, object->memo.id, &definition);
	if (object->variable.image) {
		g_hash_table_insert(sink->futex_addresses, GUINT_TO_POINTER(id),
				    GSIZE_TO_POINTER(object->address));
		namer_ask(sink->namer, id | WAIT_OBJECT_MARK, &object->variable);
	}
	return object->memo.id = id;
}

bool wait_sink_take_name(struct stream_sink *sink, const struct name_answer *answer)
{
	if (!(answer->frame_id & WAIT_OBJECT_MARK))
		return false;
	uint32_t id = answer->frame_id & ~WAIT_OBJECT_MARK;
	void *address = g_hash_table_lookup(sink->futex_addresses, GUINT_TO_POINTER(id));
	struct stream_wait_object definition = { .kind = PROFD__V1__WAIT_KIND__WAIT_KIND_FUTEX,
						 .address = GPOINTER_TO_SIZE(address),
						 .text = answer->lines[0].function };
	stream_define_wait_object(sink->stream, id, &definition);
	return true;
}
