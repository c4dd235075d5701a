/* Reads the asyncio tasks that are suspended, or wait for their event loop to run them. */
#pragma once

#include "stacks/runtimes/tasks/reader.h"

extern const struct task_reader_type asyncio_reader;
