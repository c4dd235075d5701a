/* The names of signals and of their codes. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* "SIGSEGV", as a new string. */
char *signal_name(int number);

/* Whether its default action does. Such a signal gets a crash report. */
bool signal_dumps_core(int number);

/* "SEGV_MAPERR"; NULL for a code that has no name here. */
const char *signal_code_name(int number, int code);

/* What the code called @name means, for people; or NULL. */
const char *signal_code_meaning(int number, const char *name);
