/* Tells the user what an agent has had to leave out. */
#pragma once

#include "collectors/agent/listener.h"
#include "collectors/capture.h"

/* Adds a note for each of @notices, of enum abi_notice, that bears on what was asked for. */
void notices_tell(struct capture *capture, const struct listening *listening, pid_t pid,
		  uint32_t notices);
