/* Runs libiberty's demanglers within bounds: a short name can ask for endless text or time. */
#include "daemon/symbols/demangler.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "daemon/text/fatal.h"

#define MAX_CPU_NANOSECONDS 20000000
#define TIMER_SIGNAL SIGVTALRM

enum outcome { NOT_DEMANGLED, DEMANGLED, TOO_LONG, TOO_SLOW };

struct demangler {
	char symbol[MAX_NAME_LENGTH + 1];
	char text[MAX_NAME_LENGTH + 1];
	size_t length;
	bool has_timer;
	timer_t timer;
	sigjmp_buf escape;
};

/* The loops that run long print nothing, and so allocate nothing and hold no lock. */
static void give_up(int number, siginfo_t *info, void *context)
{
	if (info->si_code == SI_TIMER)
		siglongjmp(((struct demangler *)info->si_value.sival_ptr)->escape, TOO_SLOW);
	fatal_pass_signal_on(info);
}

struct demangler *demangler_new(void)
{
	struct demangler *demangler = g_new0(struct demangler, 1);
	struct sigaction action = { .sa_sigaction = give_up,
				    .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART };
	sigaction(TIMER_SIGNAL, &action, NULL);
	sigaddset(&action.sa_mask, TIMER_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, NULL);

	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = TIMER_SIGNAL,
				  .sigev_value.sival_ptr = demangler,
				  ._sigev_un._tid = gettid() };
	demangler->has_timer = !timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &demangler->timer);
	return demangler;
}

void demangler_free(struct demangler *demangler)
{
	if (demangler && demangler->has_timer)
		timer_delete(demangler->timer);
	g_free(demangler);
}

static void set_timer(struct demangler *demangler, long nanoseconds)
{
	if (demangler->has_timer)
		timer_settime(demangler->timer, 0,
			      &(struct itimerspec){ .it_value.tv_nsec = nanoseconds }, NULL);
}

static void append(const char *text, size_t length, void *data)
{
	struct demangler *demangler = data;
	size_t taken = MIN(length, MAX_NAME_LENGTH - demangler->length);
	memcpy(demangler->text + demangler->length, text, taken);
	demangler->length += taken;
	if (taken < length)
		siglongjmp(demangler->escape, TOO_LONG);
}

static enum outcome run_libiberty(struct demangler *demangler)
{
	switch (sigsetjmp(demangler->escape, 0)) {
	case TOO_LONG:
		return TOO_LONG;
	case TOO_SLOW:
		return TOO_SLOW;
	default:
		break;
	}
	set_timer(demangler, MAX_CPU_NANOSECONDS);
	/* Rust's older scheme is valid C++ too, so Rust goes first. */
	demangler->length = 0;
	bool done = rust_demangle_callback(demangler->symbol, 0, append, demangler);
	if (!done) {
		/* The library's own limit would refuse every name of over 1,024 bytes. */
		demangler->length = 0;
		done = cplus_demangle_v3_callback(demangler->symbol, DMGL_NO_RECURSE_LIMIT, append,
						  demangler);
	}
	set_timer(demangler, 0);
	return done ? DEMANGLED : NOT_DEMANGLED;
}

static void drop_suffixes(char *symbol)
{
	static const char *const clones[] = { "cold", "constprop", "isra",   "llvm",
					      "part", "lto_priv",  "__uniq", "localalias" };
	if (!*symbol)
		return;
	*strchrnul(symbol + 1, '@') = '\0';
	for (char *dot = symbol; (dot = strchr(dot + 1, '.'));) {
		size_t length = strcspn(dot + 1, ".");
		for (size_t i = 0; i < G_N_ELEMENTS(clones); i++) {
			if (dot[-1] != '.' && length == strlen(clones[i]) &&
			    memcmp(dot + 1, clones[i], length) == 0) {
				*dot = '\0';
				return;
			}
		}
	}
}

void mark_as_cut(char *name)
{
	memset(name + MAX_NAME_LENGTH - 3, '.', 3);
}

bool is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

const char *demangle(struct demangler *demangler, const char *symbol)
{
	size_t length = strnlen(symbol, MAX_NAME_LENGTH);
	memcpy(demangler->symbol, symbol, length);
	demangler->symbol[length] = '\0';
	if (symbol[length])
		mark_as_cut(demangler->symbol);
	drop_suffixes(demangler->symbol);
	if (!is_mangled(demangler->symbol))
		return demangler->symbol;

	enum outcome outcome = run_libiberty(demangler);
	if (outcome == TOO_LONG) {
		set_timer(demangler, 0);
		mark_as_cut(demangler->text);
	} else if (outcome != DEMANGLED) {
		return demangler->symbol;
	}
	demangler->text[demangler->length] = '\0';
	return demangler->text;
}
