/* What a thread waits on. It is a GRcBox, shared by the samples of all the waits on that thing. */
#pragma once

#include <glib.h>

#include "stacks/frame.h"

/* The numbers are the stream's. */
enum wait_kind {
	WAIT_UNKNOWN,
	WAIT_FUTEX,
	WAIT_FILE,
	WAIT_DEVICE,
	WAIT_PIPE,
	WAIT_SOCKET,
	WAIT_CHILD,
	WAIT_SEVERAL,
	WAIT_OTHER,
};

/* The stream's WaitObject explains the members that it has too. */
struct wait_object {
	enum wait_kind kind;
	uint64_t address;
	/* Where a futex lies in a file's data; otherwise it has no image. */
	struct frame variable;
	/* Each may be NULL. They are only ever added to, and the version then rises. */
	char *text, *peer;
	uint32_t peer_pid, version;
	/* Once set it stays, and the version rises. */
	bool is_uncertain;
	/* The same thing with another peer, which stands for it from that time on; or NULL. */
	struct wait_object *successor;
	uint64_t successor_time;
	struct sink_memo memo;
	/* Set by whoever finds it or writes it. */
	bool is_in_use;
};

void wait_object_unref(struct wait_object *object);

/* Gives *@object another peer from @time on, and moves that reference to its successor. */
void wait_object_change_peer(struct wait_object **object, const char *peer, uint32_t pid,
			     uint64_t time);

/* Since the last call. */
static inline bool wait_object_was_in_use(struct wait_object *object)
{
	bool was_in_use = object->is_in_use;
	object->is_in_use = false;
	return was_in_use;
}

static inline struct wait_object *wait_object_at(struct wait_object *object, uint64_t time)
{
	while (object && object->successor && time >= object->successor_time)
		object = object->successor;
	return object;
}
