/* The bpf() system call, for what libbpf cannot do and for builds without it. */
#pragma once

#include <errno.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BPF_LICENCE "Dual MIT/GPL"

/* The kernel wants zeros in all of the union, which an initialiser does not promise. */
static inline union bpf_attr *bpf_request(union bpf_attr *request)
{
	return memset(request, 0, sizeof(*request));
}

static inline int bpf_call(enum bpf_cmd command, union bpf_attr *request)
{
	int result;
	/* The verifier gives up when a signal comes. */
	do
		result = (int)syscall(SYS_bpf, command, request, sizeof(*request));
	while (result < 0 && errno == EAGAIN && command == BPF_PROG_LOAD);
	return result;
}

/* Reads, writes or, with no @value, freezes an array of one element. */
static inline bool bpf_call_on_value(enum bpf_cmd command, int map, const void *value)
{
	uint32_t key = 0;
	union bpf_attr request;
	bpf_request(&request)->map_fd = (uint32_t)map;
	request.key = value ? (uintptr_t)&key : 0;
	request.value = (uintptr_t)value;
	return bpf_call(command, &request) == 0;
}

/* Runs @program once. Returns its result; a negative one becomes -1 and errno. */
static inline int bpf_run(int program, void *context, uint32_t size)
{
	union bpf_attr request;
	bpf_request(&request)->test.prog_fd = (uint32_t)program;
	request.test.ctx_in = (uintptr_t)context;
	request.test.ctx_size_in = size;
	if (bpf_call(BPF_PROG_TEST_RUN, &request) != 0)
		return -1;
	if ((int)request.test.retval >= 0)
		return (int)request.test.retval;
	errno = -(int)request.test.retval;
	return -1;
}
