/* The doctor's checks of the kinds of the kernel's events. */
#include "daemon/doctor/doctor.h"
#include "daemon/recording/served_events.h"

static void check_kind(const struct served_events *served, const char *subject, const char *kind,
		       gboolean (*list_kind)(GArray *list, GError **error))
{
	g_autoptr(GArray) list = event_list_new();
	g_autoptr(GError) error = NULL;
	if (served_events_list(served, kind, list_kind, list, &error))
		finding_print(VERDICT_OK, subject, "%u, which `profd events` lists", list->len);
	else
		finding_print(VERDICT_LIMITED, subject, "%s", event_cause(error));
}

void doctor_check_events(void)
{
	g_auto(served_events) served = served_events_ask();
	check_kind(&served, "hardware counters", "hardware", event_list_hardware);
	check_kind(&served, "tracepoints", "tracepoint", event_list_tracepoints);
	g_autoptr(GError) error = NULL;
	bool is_served, works = served_events_check_probes(&served, &is_served, &error);
	finding_print(works ? VERDICT_OK : VERDICT_LIMITED, "probes", "%s",
		      !works	  ? error->message
		      : is_served ? SERVED
				  : "this user may plant them");
}
