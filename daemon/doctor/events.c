/* The doctor's checks of the kinds of the kernel's events. */
#include "collectors/events/event_list.h"
#include "daemon/doctor/doctor.h"

static void check_kind(const char *subject, gboolean (*list_kind)(GArray *list, GError **error))
{
	g_autoptr(GArray) list = event_list_new();
	g_autoptr(GError) error = NULL;
	if (list_kind(list, &error))
		finding_print(VERDICT_OK, subject, "%u, which `profd events` lists", list->len);
	else
		finding_print(VERDICT_LIMITED, subject, "%s", event_cause(error));
}

void doctor_check_events(void)
{
	check_kind("hardware counters", event_list_hardware);
	check_kind("tracepoints", event_list_tracepoints);
	g_autoptr(GError) error = NULL;
	bool works = event_check_probes(&error);
	finding_print(works ? VERDICT_OK : VERDICT_LIMITED, "probes", "%s",
		      works ? "this user may plant them" : error->message);
}
