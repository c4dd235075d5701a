/* Goes by the calls' names, which all architectures share. */
#include "collectors/bpf/call_traits.h"

#include "collectors/wall/system_calls.h"

static const struct {
	uint16_t traits;
	const char *names;
} groups[] = {
	{ CALL_TAKES_DESCRIPTOR,
	  " recvmmsg sendmmsg accept accept4 connect shutdown fsync fdatasync sync_file_range "
	  "syncfs "
	  "fallocate ftruncate flock fcntl ioctl lseek fstat fadvise64 readahead " },
	{ CALL_RETURNS_DESCRIPTOR, " open openat openat2 creat " },
	{ CALL_NEVER_RETURNS, " exit exit_group rt_sigreturn " },
	{ CALL_IS_EXEC, " execve execveat " },
};

static uint16_t traits_of(int64_t number)
{
	if (system_call_returns_bytes(number))
		return CALL_IS_WATCHED | CALL_TAKES_DESCRIPTOR | CALL_RETURNS_BYTES;
	g_autofree char *word = g_strdup_printf(" %s ", system_call_name(number));
	for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
		if (strstr(groups[i].names, word))
			return CALL_IS_WATCHED | groups[i].traits;
	return CALL_IS_WATCHED;
}

void call_traits_fill(struct hit_settings *settings, const struct kernel_events *events)
{
	settings->calls[__NR_restart_syscall].traits = CALL_RESUMES;
	/* The kernel makes an execveat that succeeds look like an execve. */
	settings->calls[__NR_execve].traits = CALL_ENDS_OTHERS;
	for (int64_t number = 0; number < CALL_NUMBERS; number++)
		for (unsigned i = 0; i < events->count; i++)
			if (kernel_event_has_call(&events->each[i], number)) {
				settings->calls[number] =
					(struct watched_call){ settings->tally_count++,
							       traits_of(number) };
				break;
			}
}
