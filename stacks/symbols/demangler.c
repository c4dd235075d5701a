/* Runs libiberty's demanglers within bounds: a short name can ask for endless text or time. */
#include "stacks/symbols/demangler.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/text/fatal.h"
#include "stacks/symbols/allocating_demanglers.h"
#include "stacks/symbols/ocaml_names.h"
#include "stacks/symbols/symbol_suffix.h"

#define MAX_CPU_NANOSECONDS 20000000
#define TIMER_SIGNAL SIGVTALRM
/* Of a signature. Its two ends are kept. */
#define MAX_DEMANGLED_LENGTH (256 << 10)
/* Each of these leaks a little. */
#define MAX_STOPPED_D_SYMBOLS 16
#define HASH_DIGITS 8
/* Rust's older scheme ends with "17h", 16 digits of a hash, and "E". */
#define RUST_HASH_MARK "17h"
#define RUST_ENDING_LENGTH 20

enum outcome { NOT_DEMANGLED, DEMANGLED, TOO_LONG, TOO_SLOW };

struct demangler {
	char symbol[MAX_NAME_LENGTH + 1];
	char text[MAX_DEMANGLED_LENGTH + 1];
	size_t length, capacity;
	GString *name, *signature;
	unsigned stopped_d_symbols;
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
	demangler->name = g_string_new(NULL);
	demangler->signature = g_string_new(NULL);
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
	if (!demangler)
		return;
	if (demangler->has_timer)
		timer_delete(demangler->timer);
	g_string_free(demangler->name, TRUE);
	g_string_free(demangler->signature, TRUE);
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
	size_t taken = MIN(length, demangler->capacity - demangler->length);
	memcpy(demangler->text + demangler->length, text, taken);
	demangler->length += taken;
	if (taken < length)
		siglongjmp(demangler->escape, TOO_LONG);
}

typedef int scheme(const char *symbol, int options, demangle_callbackref append, void *data);

/* Leaves at most @capacity bytes in the demangler's text. */
static enum outcome run(struct demangler *demangler, scheme *parse, int options, size_t capacity)
{
	demangler->length = 0;
	demangler->capacity = capacity;
	enum outcome outcome;
	switch (sigsetjmp(demangler->escape, 0)) {
	case TOO_LONG:
		outcome = TOO_LONG;
		break;
	case TOO_SLOW:
		outcome = TOO_SLOW;
		break;
	default:
		set_timer(demangler, MAX_CPU_NANOSECONDS);
		outcome = parse(demangler->symbol, options, append, demangler) ? DEMANGLED
									       : NOT_DEMANGLED;
	}
	set_timer(demangler, 0);
	demangler->text[demangler->length] = '\0';
	return outcome;
}

/* The library's own limit would refuse every name of over 1,024 bytes. */
static enum outcome run_cpp(struct demangler *demangler, int options, size_t capacity)
{
	return run(demangler, cplus_demangle_v3_callback, options | DMGL_NO_RECURSE_LIMIT,
		   capacity);
}

void mark_as_cut(char *name)
{
	memset(name + MAX_NAME_LENGTH - 3, '.', 3);
}

static void append_hash(GString *signature, const char *text, size_t length)
{
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_MD5, text, (gssize)length);
	g_string_append_printf(signature, SERIAL_MARK "%.*s", HASH_DIGITS, hash);
}

void signature_abridge(GString *signature)
{
	if (signature->len <= MAX_NAME_LENGTH)
		return;
	const size_t kept = (MAX_NAME_LENGTH - strlen("..." SERIAL_MARK) - HASH_DIGITS) / 2;
	size_t length = signature->len;
	append_hash(signature, signature->str, length);
	g_string_erase(signature, (gssize)kept, (gssize)(length - 2 * kept));
	g_string_insert(signature, (gssize)kept, "...");
}

static bool is_d_symbol(const char *symbol)
{
	return strncmp(symbol, "_D", 2) == 0 &&
	       (g_ascii_isdigit(symbol[2]) || g_str_equal(symbol, "_Dmain"));
}

bool is_mangled(const char *symbol)
{
	return (symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R')) || is_d_symbol(symbol);
}

/* The digits of the hash in a symbol of Rust's older scheme, or NULL. */
static const char *find_rust_hash(const char *symbol)
{
	size_t length = symbol_stem_length(symbol);
	if (length < RUST_ENDING_LENGTH || strncmp(symbol, "_ZN", 3) != 0)
		return NULL;
	const char *ending = symbol + length - RUST_ENDING_LENGTH;
	return strncmp(ending, RUST_HASH_MARK, strlen(RUST_HASH_MARK)) == 0 &&
			       symbol[length - 1] == 'E'
		       ? ending + strlen(RUST_HASH_MARK)
		       : NULL;
}

bool is_rust_symbol(const char *symbol)
{
	return strncmp(symbol, "_R", 2) == 0 || find_rust_hash(symbol);
}

static void set_both(struct demangler *demangler, const char *name)
{
	g_string_assign(demangler->signature, g_string_assign(demangler->name, name)->str);
}

static bool take_name(struct demangler *demangler, enum outcome outcome)
{
	if (outcome == TOO_LONG)
		mark_as_cut(demangler->text);
	else if (outcome != DEMANGLED)
		return false;
	set_both(demangler, demangler->text);
	return true;
}

/* Where even this is too long or too slow, only the symbol's hash can stand for the rest. */
static void take_signature(struct demangler *demangler, enum outcome outcome)
{
	if (outcome == DEMANGLED)
		g_string_assign(demangler->signature, demangler->text);
	else
		append_hash(demangler->signature, demangler->symbol, strlen(demangler->symbol));
}

static void find_rust_signature(struct demangler *demangler, bool name_was_cut)
{
	const char *hash = find_rust_hash(demangler->symbol);
	if (hash)
		g_string_append_printf(demangler->signature, SERIAL_MARK "%.*s", HASH_DIGITS, hash);
	else if (name_was_cut)
		take_signature(demangler,
			       run(demangler, rust_demangle_callback, 0, MAX_DEMANGLED_LENGTH));
	/* Two versions of a crate differ only in what the verbose form adds. */
	else if (run(demangler, rust_demangle_callback, DMGL_VERBOSE, MAX_DEMANGLED_LENGTH) ==
		 DEMANGLED)
		append_hash(demangler->signature, demangler->text, demangler->length);
}

static void read_rust_or_cpp(struct demangler *demangler, bool wants_signature)
{
	/* Rust's older scheme is valid C++ too, so Rust goes first. */
	enum outcome outcome = run(demangler, rust_demangle_callback, 0, MAX_NAME_LENGTH);
	if (outcome != NOT_DEMANGLED) {
		if (take_name(demangler, outcome) && wants_signature)
			find_rust_signature(demangler, outcome == TOO_LONG);
	} else if (take_name(demangler, run_cpp(demangler, 0, MAX_NAME_LENGTH)) &&
		   wants_signature) {
		/* In C++ every dot starts the suffix of a clone. */
		*strchrnul(demangler->symbol, '.') = '\0';
		take_signature(demangler, run_cpp(demangler, DMGL_PARAMS | DMGL_RET_DROP,
						  MAX_DEMANGLED_LENGTH));
	}
}

/* Where the last list in round brackets opens. */
static size_t length_before_parameters(const char *text)
{
	unsigned depth = 0;
	for (const char *at = strrchr(text, ')'); at && at > text && (depth || !strchr(at, '.'));
	     at--) {
		depth += *at == ')';
		if (*at == '(' && --depth == 0)
			return at - text;
	}
	return strlen(text);
}

static void read_d(struct demangler *demangler)
{
	bool was_stopped = false;
	g_autofree char *text = demangler->stopped_d_symbols < MAX_STOPPED_D_SYMBOLS
					? d_demangle(demangler->symbol, &was_stopped)
					: NULL;
	demangler->stopped_d_symbols += was_stopped;
	if (!text)
		return;
	set_both(demangler, text);
	g_string_truncate(demangler->name, length_before_parameters(text));
	if (demangler->name->len > MAX_NAME_LENGTH)
		mark_as_cut(g_string_truncate(demangler->name, MAX_NAME_LENGTH)->str);
}

/* GNAT numbers overloads, as in total__2. */
static void read_ada(struct demangler *demangler)
{
	g_autofree char *text = gnat_demangle(demangler->symbol);
	if (!text || strlen(text) > MAX_NAME_LENGTH)
		return;
	set_both(demangler, text);
	const char *dot = strchrnul(demangler->symbol, '.');
	const char *overload = g_strrstr_len(demangler->symbol, dot - demangler->symbol, "__");
	bool is_numbered = overload && g_ascii_isdigit(overload[2]);
	if (is_numbered)
		g_string_append_printf(demangler->signature, SERIAL_MARK "%.*s",
				       (int)strspn(overload + 2, "0123456789_"), overload + 2);
}

static void read_symbol(struct demangler *demangler, const char *symbol, bool is_ada,
			bool wants_signature)
{
	size_t length = symbol_stem_length(symbol);
	memcpy(demangler->symbol, symbol, length);
	demangler->symbol[length] = '\0';
	bool is_cut = length == MAX_NAME_LENGTH && symbol[length];
	if (is_cut)
		mark_as_cut(demangler->symbol);
	set_both(demangler, demangler->symbol);

	if (is_d_symbol(demangler->symbol)) {
		read_d(demangler);
	} else if (is_mangled(demangler->symbol)) {
		read_rust_or_cpp(demangler, wants_signature);
	} else if (is_ocaml_symbol(demangler->symbol)) {
		ocaml_demangle(demangler->symbol, demangler->text);
		set_both(demangler, demangler->text);
	} else if (is_ada) {
		read_ada(demangler);
	}
	if (is_cut)
		g_string_append_len(g_string_truncate(demangler->signature, 0), symbol,
				    (gssize)strnlen(symbol, MAX_DEMANGLED_LENGTH));
	signature_abridge(demangler->signature);
}

const char *demangle(struct demangler *demangler, const char *symbol)
{
	read_symbol(demangler, symbol, false, false);
	return demangler->name->str;
}

struct demangled demangle_function(struct demangler *demangler, const char *symbol, bool is_ada)
{
	read_symbol(demangler, symbol, is_ada, true);
	return (struct demangled){ demangler->name->str, demangler->signature->str };
}
