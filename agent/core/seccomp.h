/* Works out what a seccomp filter would answer, without the kernel. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>

/* Whether the filter lets the call through to the kernel. With NULL for @arguments: whether it
 * does so without a look at them. Any @code is safe; one that the kernel would refuse allows
 * nothing or anything. */
bool seccomp_allows(const struct sock_filter *code, size_t length, long number,
		    const long arguments[6]);
