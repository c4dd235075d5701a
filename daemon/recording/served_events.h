/* Adds what the service gives this user to the lists of `profd events` and `profd doctor`. */
#pragma once

#include "collectors/events/event_list.h"
#include "daemon/control/wire.h"

#define SERVED "through the service"

/* Both are NULL where no service is to be asked, or none runs. */
typedef struct served_events {
	Profd__V1__Reply *reply;
	GError *refusal;
} served_events;

struct served_events served_events_ask(void);
void served_events_clear(struct served_events *served);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(served_events, served_events_clear)

/* Calls @list_own, and appends the service's further events of that @kind, which is static. It
 * fails where there is none, and then names the service as the cure only if it would be one. */
gboolean served_events_list(const struct served_events *served, const char *kind,
			    gboolean (*list_own)(GArray *list, GError **error), GArray *list,
			    GError **error);

/* The same for event_check_probes(). Sets @needs_service. */
gboolean served_events_check_probes(const struct served_events *served, bool *needs_service,
				    GError **error);

/* Puts @cure in place of SUDO_CURE in @error's message. */
void replace_sudo_cure(GError *error, const char *cure);
