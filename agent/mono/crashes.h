/* What crash reports need of Mono: which signals it recovers from, and exceptions in flight. */
#pragma once

#include "agent/mono/module.h"

void crashes_start(void);
/* Once Mono has installed its signal handlers. */
void crashes_end_start_up(void);

void crashes_note_throw(MonoObject *exception);
