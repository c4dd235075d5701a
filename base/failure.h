/* How collectors fail: a cause, and on a line of its own a cure. */
#pragma once

#include <glib.h>

#define COLLECTOR_ERROR g_quark_from_static_string("profd-collector-error")

#define collector_set_error(error, ...) g_set_error(error, COLLECTOR_ERROR, 0, __VA_ARGS__)

/* The same, as a FALSE to return. */
#define collector_fail(error, ...) (collector_set_error(error, __VA_ARGS__), FALSE)
