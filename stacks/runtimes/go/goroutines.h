/* Reads the goroutines that are parked, or wait for a thread. */
#pragma once

#include "stacks/runtimes/tasks/reader.h"

extern const struct task_reader_type goroutine_reader;
