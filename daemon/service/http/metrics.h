/* The service's status in Prometheus's text format. */
#pragma once

#include "daemon/control/wire.h"

/* @reply is that to a GetStatus. */
GString *metrics_format(const Profd__V1__Reply *reply);
