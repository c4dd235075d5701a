/* Finds what a thread waits on, from its system call's arguments. */
#pragma once

#include "collectors/sample.h"

/* For g_rc_box_release(); or NULL. */
struct wait_object *wait_objects_find(const struct sample *sample);
