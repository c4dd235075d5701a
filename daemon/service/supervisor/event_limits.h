/* Which of the kernel's events a client may ask for, and how many. */
#pragma once

#include "daemon/service/supervisor/session.h"

/* @settings have passed request_parse(). @replaced is the session that they would change, or NULL.
 */
gboolean event_limits_check(const struct service *service, const struct peer *peer,
			    const Profd__V1__Start *settings, const struct session *replaced,
			    GError **error);
