/* What a thread waits on. It is a GRcBox that owns nothing else, shared by the samples of all the
 * waits on that thing. */
#pragma once

#include "stacks/stack.h"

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

/* As a thread's name, with its final zero. */
#define WAIT_PEER_SIZE 16

struct wait_object {
	enum wait_kind kind;
	/* A futex's, in its process. */
	uint64_t address;
	/* Where a futex lies in a file's data: that file, and the address that it gives to it. */
	struct image *image;
	uint64_t file_address;
	/* The process at the other end; 0 and empty where unknown. */
	uint32_t peer_pid;
	char peer[WAIT_PEER_SIZE];
	struct sink_memo memo;
	char text[];
};
