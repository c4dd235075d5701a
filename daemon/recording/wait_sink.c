/* Defines each wait object once in a segment. */
#include "daemon/recording/wait_sink.h"

#include "collectors/wait_object.h"

uint32_t wait_sink_number(struct stream_sink *sink, struct wait_object *object)
{
	if (!object)
		return 0;
	if (object->memo.epoch == sink->epoch)
		return object->memo.id;
	struct stream_wait_object definition = { .kind = (Profd__V1__WaitKind)object->kind,
						 .address = object->address,
						 .text = object->text,
						 .peer = object->peer,
						 .peer_pid = object->peer_pid };
	object->memo.epoch = sink->epoch;
	return object->memo.id = stream_define_wait_object(sink->stream, 0, &definition);
}
