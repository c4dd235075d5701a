/* One table of the codes that come with a crash. The first row that matches holds. */
#include "daemon/snapshot/signal_names.h"

#include <glib.h>
#include <string.h>

#define ANY_SIGNAL 0
/* The kernel's header that has it cannot be included beside libc's. */
#define SYS_SECCOMP 1
#define CODE(signal, code, meaning)          \
	{                                    \
		signal, code, #code, meaning \
	}

static const struct {
	int number, code;
	const char *name, *meaning;
} codes[] = {
	CODE(SIGQUIT, SI_KERNEL, "sent by the terminal"),
	CODE(SIGXCPU, SI_KERNEL, "the limit on CPU time has run out"),
	CODE(SIGXFSZ, SI_USER, "a file has reached the limit on its size, or sent by kill()"),
	CODE(SIGTRAP, SI_KERNEL, "breakpoint instruction"),
	CODE(SIGTRAP, TRAP_BRKPT, "breakpoint"),
	CODE(SIGTRAP, TRAP_TRACE, "single step"),
	CODE(SIGTRAP, TRAP_HWBKPT, "hardware breakpoint"),
	CODE(SIGSYS, SYS_SECCOMP, "a seccomp filter forbids the system call"),
	CODE(ANY_SIGNAL, SI_USER, "sent by kill()"),
	CODE(ANY_SIGNAL, SI_TKILL, "sent by abort() or raise()"),
	CODE(ANY_SIGNAL, SI_QUEUE, "sent by sigqueue()"),
	CODE(ANY_SIGNAL, SI_KERNEL, "protection fault, as from a wild or misaligned pointer"),
	CODE(SIGSEGV, SEGV_MAPERR, "nothing is mapped there"),
	CODE(SIGSEGV, SEGV_ACCERR, "the mapping forbids that access"),
	CODE(SIGSEGV, SEGV_PKUERR, "a protection key forbids that access"),
	CODE(SIGBUS, BUS_ADRALN, "misaligned access"),
	CODE(SIGBUS, BUS_ADRERR, "the mapped file has no data there"),
	CODE(SIGBUS, BUS_OBJERR, "hardware error"),
	CODE(SIGBUS, BUS_MCEERR_AR, "memory error"),
	CODE(SIGBUS, BUS_MCEERR_AO, "memory error"),
	CODE(SIGILL, ILL_ILLOPC, "illegal instruction"),
	CODE(SIGILL, ILL_ILLOPN, "illegal instruction"),
	CODE(SIGILL, ILL_PRVOPC, "privileged instruction"),
	CODE(SIGFPE, FPE_INTDIV, "integer division by zero, or its overflow"),
	CODE(SIGFPE, FPE_INTOVF, "integer overflow"),
	CODE(SIGFPE, FPE_FLTDIV, "floating-point division by zero"),
	CODE(SIGFPE, FPE_FLTOVF, "floating-point overflow"),
	CODE(SIGFPE, FPE_FLTUND, "floating-point underflow"),
	CODE(SIGFPE, FPE_FLTRES, "inexact floating-point result"),
	CODE(SIGFPE, FPE_FLTINV, "invalid floating-point operation"),
};

char *signal_name(int number)
{
	return g_strconcat("SIG", sigabbrev_np(number) ?: "RT", NULL);
}

bool signal_dumps_core(int number)
{
	static const char numbers[] = { SIGSEGV, SIGBUS, SIGILL,  SIGFPE,  SIGABRT,
					SIGTRAP, SIGSYS, SIGQUIT, SIGXCPU, SIGXFSZ };
	return number > 0 && number < NSIG && memchr(numbers, number, sizeof(numbers));
}

const char *signal_code_name(int number, int code)
{
	for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
		if (codes[i].code == code &&
		    (codes[i].number == ANY_SIGNAL || codes[i].number == number))
			return codes[i].name;
	return NULL;
}

const char *signal_code_meaning(int number, const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
		if (g_strcmp0(codes[i].name, name) == 0 &&
		    (codes[i].number == ANY_SIGNAL || codes[i].number == number))
			return codes[i].meaning;
	return NULL;
}
