/* Asks the user before profd does what a target could notice. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether @refusal says that only stops would work, and the user then allows them. Without a
 * terminal nobody is asked. A readable @interruption, unless that is -1, counts as no. */
bool consent_to_stops(const GError *refusal, int interruption);
