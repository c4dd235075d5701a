/* Starts `profd crash-reporter` for a crash that a recording has taken. */
#pragma once

#include "daemon/crash/crash_options.h"
#include "stacks/symbols/namer.h"

/* The reporter's descriptor for the socket of struct taken_crash. */
#define REPORTER_SOCKET 4

/* A reporter_starter that runs it as a child, with profd's own rights. */
pid_t reporter_process_start(const struct taken_crash *crash, const struct crash_options *options,
			     const struct naming_options *naming, GError **error);
