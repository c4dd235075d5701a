/* A table that the build takes from the kernel's headers. */
#include "collectors/wall/system_calls.h"

#include <asm/unistd.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define HIGHEST_NUMBER 1023
#define MADE_UP "syscall_"

static const char *const names[HIGHEST_NUMBER + 1] = {
#include "collectors/system_call_names.h"
};

const char *system_call_name(int64_t number)
{
	if (number < 0 || number > HIGHEST_NUMBER)
		return NULL;
	if (names[number])
		return names[number];
	/* The kernel is newer than those headers. */
	g_autofree char *name = g_strdup_printf(MADE_UP "%d", (int)number);
	return g_intern_string(name);
}

int64_t system_call_number(const char *name)
{
	for (int64_t number = 0; number <= HIGHEST_NUMBER; number++)
		if (names[number] == name)
			return number;
	return strtol(name + strlen(MADE_UP), NULL, 10);
}

bool system_call_returns_bytes(int64_t number)
{
	static const int calls[] = {
		__NR_read,     __NR_readv,   __NR_pread64,  __NR_preadv,	  __NR_preadv2,
		__NR_write,    __NR_writev,  __NR_pwrite64, __NR_pwritev,	  __NR_pwritev2,
		__NR_recvfrom, __NR_recvmsg, __NR_sendto,   __NR_sendmsg,	  __NR_sendfile,
		__NR_splice,   __NR_tee,     __NR_vmsplice, __NR_copy_file_range, __NR_getdents64,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
		if (calls[i] == number)
			return true;
	return false;
}
