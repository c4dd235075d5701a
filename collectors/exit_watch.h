/* Tells when all the pids that a scope names have exited, and wakes GLib's main loop then. */
#pragma once

#include <glib.h>

#include "collectors/options.h"

typedef struct exit_watch exit_watch;

struct exit_watch *exit_watch_new(const struct scope *scope);
void exit_watch_free(struct exit_watch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(exit_watch, exit_watch_free)

/* Never true for a scope that names no pids. */
bool exit_watch_is_over(struct exit_watch *watch);
