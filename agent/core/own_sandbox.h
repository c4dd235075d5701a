/* Whether the program holds code that installs a seccomp filter past libc. No wrapper
 * sees that code run, so such a program counts as confined from its start. The search is made
 * once, at the first need. All of this is safe in a signal handler. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <profd/agent.h>

/* Learns where the code lies. */
void own_sandbox_start(void);

/* Before the agent's start: has a library searched too. It must never be unloaded. */
PROFD_API void profd_own_sandbox_add(const struct dl_phdr_info *library);

/* From now on the program's code may have run. */
PROFD_API void profd_own_sandbox_watch(void);

bool own_sandbox_exists(void);

/* Whether it exists, and may have been entered by now. */
bool own_sandbox_may_bind(void);

/* Makes the search now, if this range is about to become unreadable and holds any of the code. */
void own_sandbox_before_guard(uintptr_t start, size_t size);
