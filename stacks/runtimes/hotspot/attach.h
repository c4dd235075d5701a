/* Has a JVM write its perf map, as `jcmd PID Compiler.perfmap` does, whenever frames lack names.
 * The JVM must listen already: waking its listener would take a signal. Nothing here blocks. */
#pragma once

#include "stacks/runtimes/jit/store.h"

/* Works from GLib's main loop until the process ends, or @jit goes. */
void hotspot_attach_follow(struct jit_process *jit);
