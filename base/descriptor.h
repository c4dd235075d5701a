/* File descriptors that are -1 while there is none. */
#pragma once

#include <unistd.h>

static inline void descriptor_close(int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
	*descriptor = -1;
}
