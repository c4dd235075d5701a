/* Reads any bytes as the things that the agent takes from its program: its code, a seccomp filter,
 * and the start of a program that is about to run. */
#include <glib.h>

#include "agent/abi/preload.h"
#include "agent/arch/bare_seccomp.c" /* NOLINT(bugprone-suspicious-include) */
#include "agent/core/seccomp.c"	     /* NOLINT(bugprone-suspicious-include) */
#include "tests/fuzz/fuzzer.h"

static struct fuzz_input input;

static void read_head(const char *path, char head[PROGRAM_HEAD_SIZE])
{
	memcpy(head, input.data, MIN(input.size, PROGRAM_HEAD_SIZE));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input = (struct fuzz_input){ data, size };
	preload_fit("", read_head);
	bare_seccomp_is_in(data, size);

	g_autofree struct sock_filter *code = g_memdup2(data, size);
	size_t length = size / sizeof(*code);
	/* What is allowed without a look at the arguments is allowed with any. */
	if (seccomp_allows(code, length, 1, NULL) >
	    seccomp_allows(code, length, 1, (const long[6]){ 1, 2, 3 }))
		abort();
	return 0;
}
