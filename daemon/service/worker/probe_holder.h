/* The process that holds a user's probes in one of their processes.
 *
 * The kernel ties a probe to a task, and plants it anew in whatever that task execs: in a setuid
 * program too, at an offset that the user chose. So the holder traces that task. It sees an exec
 * before the new program's first instruction, and removes the probes if that has other rights.
 * It has one thread and the probes' only descriptors, and the kernel closes those before it lets a
 * dead tracer's task go on. So this holds however the holder ends. */
#pragma once

#include <sys/socket.h>

#include "collectors/collector.h"

#define PROBE_HOLDER_NAME "profd-probes"

/* In a fork of the broker. Writes to @answer an int, as BROKER_PROBE_PROCESS gives it, and keeps
 * that open for as long as the probes are planted. */
G_NORETURN void probe_holder_run(const struct collector *collector, struct ucred user, pid_t pid,
				 int answer);
