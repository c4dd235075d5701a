/* The compiled code that an agent has kept, read once and without taking a listener's slot. */
#pragma once

#include "collectors/capture.h"

/* Adds it to what @capture knows of @process. Takes the memfd @fd over. False if there was none. */
bool kept_code_load(struct capture *capture, struct process *process, int fd);
