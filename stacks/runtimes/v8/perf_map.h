/* What V8's own perf map or jitdump gives, where profd does not know that V8's layout. */
#pragma once

#include "stacks/runtimes/jit/code.h"

void v8_tidy_name(struct jit_code *code);
