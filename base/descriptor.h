/* File descriptors that are -1 while there is none. */
#pragma once

#include <unistd.h>

static inline void descriptor_close(int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
	*descriptor = -1;
}

/* Closes a descriptor at the end of its scope. GLib has g_autofd only from 2.76 on. */
#define auto_close __attribute__((cleanup(descriptor_close)))
