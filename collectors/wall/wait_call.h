/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a system call's arguments say of its wait. BPF and the host both compile this. */
#pragma once

#include <asm/unistd.h>
#include <linux/futex.h>
#include <linux/poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "arch/calls.h"

/* Linux 6.7 has added it, under one number on every architecture. */
#define CALL_FUTEX_WAIT 455
#define WAITID_BY_PID 1

enum wait_subject {
	ON_NOTHING,
	/* The value is its address. */
	ON_FUTEX,
	ON_DESCRIPTOR,
	/* The value is their number, or 0 where that is not known. */
	ON_DESCRIPTORS,
	ON_EPOLL,
	/* The value is its pid in the caller's namespace, or 0 for any. */
	ON_CHILD,
};

struct wait_call {
	uint64_t value;
	enum wait_subject subject;
};

#define DESCRIPTOR_NAME_SIZE 256

/* What a descriptor led to while its thread waited on it. */
struct descriptor_facts {
	/* The second is of a local socket's other end, or 0. */
	uint64_t inode, peer_inode;
	/* 0 where nothing is known. */
	uint16_t mode;
	/* An AF_ number, 0 where unknown; and a SOCK_ number. */
	uint16_t family, socket_type;
	/* The peer's; or its own, for one that listens. */
	uint16_t port;
	uint8_t address[16];
	bool is_listening, is_for_reading, is_for_writing;
	/* Of a socket, no more than its family and type are known. */
	bool lacks_address;
	/* It has a name of the kernel's, and no path. */
	bool is_anonymous;
	bool is_name_cut;
	/* A path's parts from the last to the first, each with its zero; or a sockaddr_un's path.
	 */
	uint32_t name_size;
	char name[DESCRIPTOR_NAME_SIZE];
};

typedef bool wait_word_reader(void *data, uint64_t address, uint64_t *word);

#define WAIT_INLINE static inline __attribute__((always_inline))

WAIT_INLINE struct wait_call wait_call_of_futex(uint64_t address, uint32_t operation)
{
	uint32_t command = operation & FUTEX_CMD_MASK;
	bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
		     command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
		     command == FUTEX_WAIT_REQUEUE_PI;
	return (struct wait_call){ address, waits ? ON_FUTEX : ON_NOTHING };
}

/* Many libraries put a timeout on one socket in this way. */
WAIT_INLINE struct wait_call wait_call_of_poll(uint64_t list, uint32_t count,
					       wait_word_reader *read, void *data)
{
	union {
		uint64_t word;
		struct pollfd first;
	} entry = { 0 };
	if (count == 1 && read(data, list, &entry.word) && entry.first.fd >= 0)
		return (struct wait_call){ entry.first.fd, ON_DESCRIPTOR };
	return (struct wait_call){ count, count > 1 ? ON_DESCRIPTORS : ON_NOTHING };
}

/* Looks into the sets only where each is one word. A caller's limit is its highest descriptor plus
 * one, so that is the only one that can be alone. */
WAIT_INLINE struct wait_call wait_call_of_select(const uint64_t *arguments, wait_word_reader *read,
						 void *data)
{
	uint32_t limit = arguments[0];
	if (!limit)
		return (struct wait_call){ 0, ON_NOTHING };
	uint64_t all = 0, highest = 1ull << (limit - 1) % 64;
	for (int i = 1; i <= 3; i++) {
		uint64_t set = 0;
		if (limit > 64 || (arguments[i] && !read(data, arguments[i], &set)))
			return (struct wait_call){ 0, ON_DESCRIPTORS };
		all |= set & (highest | (highest - 1));
	}
	if (all == highest)
		return (struct wait_call){ limit - 1, ON_DESCRIPTOR };
	return (struct wait_call){ 0, all ? ON_DESCRIPTORS : ON_NOTHING };
}

/* Takes the first four arguments. For restart_syscall, which leaves them in their registers,
 * @number must be that of the call that it resumes. */
WAIT_INLINE struct wait_call wait_call_of(int64_t number, const uint64_t *arguments,
					  wait_word_reader *read, void *data)
{
	switch (number) {
	case __NR_futex:
		return wait_call_of_futex(arguments[0], arguments[1]);
	case CALL_FUTEX_WAIT:
		return (struct wait_call){ arguments[0], ON_FUTEX };
	case __NR_read:
	case __NR_readv:
	case __NR_pread64:
	case __NR_preadv:
	case __NR_preadv2:
	case __NR_write:
	case __NR_writev:
	case __NR_pwrite64:
	case __NR_pwritev:
	case __NR_pwritev2:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
	case __NR_accept:
	case __NR_accept4:
	case __NR_connect:
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_sync_file_range:
	case __NR_fallocate:
	case __NR_ftruncate:
	case __NR_getdents64:
	case __NR_flock:
	case __NR_fcntl:
	case __NR_ioctl:
	case __NR_vmsplice:
		return (struct wait_call){ (uint32_t)arguments[0], ON_DESCRIPTOR };
	case __NR_splice:
	case __NR_tee:
	case __NR_sendfile:
	case __NR_copy_file_range:
		return (struct wait_call){ 2, ON_DESCRIPTORS };
	case CALL_POLL:
	case __NR_ppoll:
		return wait_call_of_poll(arguments[0], arguments[1], read, data);
	case CALL_SELECT:
	case __NR_pselect6:
		return wait_call_of_select(arguments, read, data);
	case CALL_EPOLL_WAIT:
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
		return (struct wait_call){ (uint32_t)arguments[0], ON_EPOLL };
	case __NR_wait4:
		return (struct wait_call){ (int32_t)arguments[0] > 0 ? (uint32_t)arguments[0] : 0,
					   ON_CHILD };
	case __NR_waitid:
		return (struct wait_call){ (uint32_t)arguments[0] == WAITID_BY_PID
						   ? (uint32_t)arguments[1]
						   : 0,
					   ON_CHILD };
	default:
		return (struct wait_call){ 0, ON_NOTHING };
	}
}
