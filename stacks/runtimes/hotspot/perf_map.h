/* What a JVM's own perf map gives, where profd does not know that JVM's layout. */
#pragma once

#include "stacks/runtimes/jit/process.h"

void hotspot_tidy_name(struct jit_code *code);
/* Trusts frame pointers if the JVM was started with the flag that keeps them. */
void hotspot_meet(struct jit_process *jit);
