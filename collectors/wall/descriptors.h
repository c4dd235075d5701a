/* Puts the facts of a descriptor into words, and gets them from procfs where there is no BPF. */
#pragma once

#include "collectors/wait_object.h"
#include "collectors/wall/wait_call.h"
#include "stacks/target/process.h"

/* Of what a descriptor leads to right now. A socket's lack its address. */
bool descriptor_look_up(pid_t pid, pid_t tid, int number, struct descriptor_facts *facts);

/* Of a descriptor that @thread waits on. Only if it has not run since its call was read are they
 * that call's. A socket's lack its address. False where it is not known. */
bool descriptor_read(const struct thread *thread, int number, struct descriptor_facts *facts);

/* Whether another thread may have put another file under a descriptor that @thread waits on. */
bool descriptor_may_be_reused(const struct thread *thread);

enum wait_kind descriptor_kind(const struct descriptor_facts *facts);
/* As the stream's WaitObject has it. */
char *descriptor_text(const struct descriptor_facts *facts);
