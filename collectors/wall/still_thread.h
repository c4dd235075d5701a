/* Reads the stack of a thread that stands still, by itself or held, out of its live memory. */
#pragma once

#include "collectors/capture.h"
#include "collectors/time_accounting.h"

/* Unwinds from the registers of @sample and sets its stack, which the caller releases. */
void still_thread_unwind(struct capture *capture, struct sample *sample);

enum blocked_reading { BLOCKED_READ, BLOCKED_IS_RUNNING, BLOCKED_REFUSED, BLOCKED_IS_GONE };

/* Sets the system call of @sample, and the few registers that procfs gives without a stop. */
enum blocked_reading still_thread_read_blocked(struct sample *sample);

/* The state for a letter of ps. */
enum thread_state thread_state_of(char letter);

/* What the scheduler has counted for a thread. While it stays the same, the thread has not run. */
struct thread_schedule {
	struct thread_clocks clocks;
	uint64_t time_slices;
};

/* The descriptor to read that from, or -1. */
int thread_schedule_open(const struct thread *thread);
bool thread_schedule_read(int descriptor, struct thread_schedule *schedule);
